import { tryWrite } from '../support/forge';
import { until } from '../support/servers';
import { useScene } from './scene';

const scene = useScene(3, { config: { keepSource: '100ms' } });
const { deployment } = scene;

const moveOnce = (move, holds) =>
  until(async () => {
    const now = await deployment.get(`/v1/moves/${move.id}`);
    return holds(now) && now;
  });
const purged = (move) => moveOnce(move, ({ sourceCopy }) => sourceCopy === 'purged');
const refusal = async (move) => (await moveOnce(move, ({ error }) => error)).error;

test('the old copy is purged once keepSource has passed', async () => {
  const id = scene.take();
  const rows = await scene.rows('eu-1', id);

  await purged(await deployment.move(id));

  expect(await scene.rows('eu-1', id)).toEqual([]);
  expect(await scene.rows('eu-2', id)).toEqual(rows);
});

test('under a publication the old copy stays until an operator purges it', async () => {
  const id = scene.take();
  const rows = await scene.rows('eu-1', id);
  await deployment.sql('eu-1', 'create publication warehouse for table issues');
  const move = await deployment.move(id);

  expect(await refusal(move)).toMatchObject({ message: expect.stringContaining('publication warehouse') });
  expect(await scene.rows('eu-1', id)).toEqual(rows);

  expect(await deployment.ok('moves', 'purge', move.id)).toMatchObject({ sourceCopy: 'purged' });
  expect(await scene.rows('eu-1', id)).toEqual([]);
  await deployment.sql('eu-1', 'drop publication warehouse');
});

test('--carry-holds moves a held organization, and a legal hold keeps its old copy', async () => {
  const id = scene.take();
  await deployment.ended(await deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'legal' }));
  await expect(deployment.move(id)).rejects.toThrow('--carry-holds');

  const move = await deployment.move(id, { carryHolds: true });

  expect(await scene.organization(id)).toMatchObject({ cell: 'eu-2', state: 'read_only', holds: ['legal'] });
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('CW001');
  expect(await refusal(move)).toMatchObject({ message: expect.stringContaining('legal hold') });
  expect((await deployment.cli('moves', 'purge', move.id)).stderr).toContain('legal hold');
  expect(await scene.rows('eu-1', id)).toEqual(await scene.rows('eu-2', id));

  await deployment.post(`/v1/organizations/${id}/thaw`, {});
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('written');
  await purged(move);
});
