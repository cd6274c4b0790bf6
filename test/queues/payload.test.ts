import fc from 'fast-check';
import { idAt } from '../../queues/payload';

test('reads a number of any size exactly, whatever text surrounds it', () => {
  fc.assert(
    fc.property(fc.bigInt({ min: -(2n ** 70n), max: 2n ** 70n }), fc.json(), (id, noise) => {
      const json = `{"a":${JSON.stringify(noise)},"b":${noise},"meta":{"id": ${id}}}`;
      expect(idAt(json, 'meta.id')).toBe(String(id));
    }),
    { seed: 1 },
  );
});

test.each([
  '',
  '{',
  'null',
  '{"meta":1}',
  '{"meta":{"id":null}}',
  '{"meta":{"id":""}}',
  '{"meta":{"id":{}}}',
])('finds no id in %j', (json) => expect(idAt(json, 'meta.id')).toBeUndefined());
