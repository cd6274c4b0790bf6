import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { loadConfig, loadTenancy } from '../../services/config';

const directory = mkdtempSync(join(tmpdir(), 'cellwright-config-'));
afterAll(() => rmSync(directory, { recursive: true }));

const GOOD = `control: postgres://app:hunter2@control/db
api:
  adminToken: token
tenancy: tenancy.yml
cells:
  eu-1: { database: 'postgres://app:hunter2@cell/db', queues: [] }
`;

function load(text) {
  writeFileSync(join(directory, 'cellwright.yml'), text);
  return loadConfig(join(directory, 'cellwright.yml'));
}

test('reads a file saved on Windows', async () => {
  expect(await load(`\uFEFF${GOOD.replaceAll('\n', '\r\n')}`)).toEqual(await load(GOOD));
});

test.each([
  ['*hunter2', 'line 3: no such anchor'],
  ['!hunter2', 'line 3: bad YAML'],
  ['|hunter2', 'line 3: bad YAML'],
  ['${CELLWRIGHT_UNSET}\ncolour: red', /api.adminToken: .*CELLWRIGHT_UNSET is not set.*colour.*remove it/s],
  ['a\nkeepSource: 24\ncolour: red', /keepSource: expected a duration.*colour/s],
])('refuses the token %j without quoting a secret', async (token, cause) => {
  const error = await load(GOOD.replace('token', token)).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'invalid_configuration', message: expect.stringMatching(cause) });
  expect(error.message).not.toContain('hunter2');
});

test.each([
  ['apiKey: "hunter2\\n"', 'temporal.apiKey: expected a key of visible ASCII'],
  ['tls: { ca: hunter2.crt }', 'temporal.tls.ca: expected PEM text'],
  ['tls: { key: -----BEGIN hunter2 }', 'temporal.tls: expected cert and key together'],
])('refuses the credential %s without quoting it', async (setting, problem) => {
  const { message } = await load(`${GOOD}temporal: { ${setting} }`).catch((error) => error);
  expect(message).toContain(problem);
  expect(message).not.toContain('hunter2');
});

test('the map takes a name that looks like a variable as it is written', async () => {
  const map = `root: { table: organizations, key: id }\ntables: { 'public.a\${PATH}': { key: 'b\${CELLWRIGHT_UNSET}' } }`;
  writeFileSync(join(directory, 'tenancy.yml'), map);
  expect((await loadTenancy(await load(GOOD))).tables).toMatchObject({
    'public.a${PATH}': { key: 'b${CELLWRIGHT_UNSET}' },
  });
});
