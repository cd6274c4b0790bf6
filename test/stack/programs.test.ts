import { chmodSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { environmentPrefix } from '../../cli/stack/conda';
import { findOrInstall } from '../../cli/stack/programs';
import { scratchDirectory } from './scratch';

const printing = (text: string) => `#!/bin/sh\necho '${text}'\n`;

const suitable = {
  postgres: printing('postgres (PostgreSQL) 16.4'),
  initdb: printing(''),
  'redis-server': printing('Redis server v=7.0.15 sha=00000000:0'),
  temporal: printing('temporal version 1.7.0 (Server 1.31.0, UI 2.49.1)'),
};

/** Open to the account that runs PostgreSQL for root. */
function publicDirectory(files = {}) {
  const directory = scratchDirectory(files);
  for (const name of ['.', ...Object.keys(files)]) chmodSync(join(directory, name), 0o755);
  return directory;
}

/** A micromamba that records its arguments, installs `programs`, then runs `last`. */
function installer(last = '', programs = suitable as object) {
  const script = `echo "$@" >> "$0.calls"; mkdir -p "$5"; cp -R '${publicDirectory(programs)}' "$5/bin"; ${last}`;
  return scratchDirectory({ micromamba: `#!/bin/sh\n${script}\n` });
}

beforeAll(() => void jest.spyOn(process.stderr, 'write').mockReturnValue(true));
afterAll(() => jest.restoreAllMocks());

test('installed programs are used, and nothing is installed', async () => {
  const [bin, cache] = [publicDirectory(suitable), publicDirectory()];
  const programs = await findOrInstall([installer(), bin], cache);
  expect(programs).toMatchObject({ valkey: join(bin, 'redis-server'), temporal: join(bin, 'temporal') });
  expect(readdirSync(cache)).toEqual([]);
});

test('a link to postgres is followed to the install that has its initdb', async () => {
  const [links, bin] = [publicDirectory({ ...suitable, postgres: '' }), publicDirectory(suitable)];
  const linked = publicDirectory({ initdb: printing('another version') });
  symlinkSync(join(bin, 'postgres'), join(linked, 'postgres'));
  const { postgres } = await findOrInstall([linked, links], publicDirectory());
  expect(postgres).toContain(join(bin, 'postgres'));
});

test('with old programs and no installer, one message names them all and the remedy', async () => {
  const old = publicDirectory({
    ...suitable,
    postgres: printing('postgres (PostgreSQL) 14.9'),
    'redis-server': printing('Redis server v=6.0.16'),
    temporal: printing('temporal version 0.11.0 (Server 1.22.4)'),
  });
  await expect(findOrInstall([old], publicDirectory())).rejects.toThrow(
    /needs PostgreSQL 15 to 18, Valkey .*, and the Temporal CLI .*micro\.mamba\.pm/s,
  );
});

test('only what is missing is named', async () => {
  const bin = publicDirectory({ ...suitable, temporal: '' });
  await expect(findOrInstall([bin], publicDirectory())).rejects.toThrow(/needs the Temporal CLI [^,]*\. /);
});

test('missing programs are installed once, from conda-forge alone', async () => {
  const [bin, cache] = [installer(), publicDirectory()];
  const programs = await findOrInstall([bin], cache);
  expect(await findOrInstall([bin], cache)).toEqual(programs);
  expect(readFileSync(join(bin, 'micromamba.calls'), 'utf8')).toMatch(
    /^create .* --override-channels --channel conda-forge postgresql.*\n$/,
  );
});

test('two installs at once end with one copy, which both use', async () => {
  const bin = installer('until [ $(wc -l < "$0.calls") -eq 2 ]; do sleep 0.05; done');
  const cache = publicDirectory();
  const [first, second] = await Promise.all([findOrInstall([bin], cache), findOrInstall([bin], cache)]);
  expect(first).toEqual(second);
  expect(readdirSync(cache, { withFileTypes: true }).filter((entry) => entry.isDirectory())).toHaveLength(1);
});

test('a failed install says why and leaves nothing', async () => {
  const cache = publicDirectory();
  await expect(findOrInstall([installer('echo no network >&2; exit 1')], cache)).rejects.toThrow(
    'no network',
  );
  expect(readdirSync(cache)).toEqual([]);
});

test('the remains of an interrupted install are not used', async () => {
  const cache = publicDirectory();
  mkdirSync(`${environmentPrefix(cache)}-killed/env/bin`, { recursive: true });
  expect((await findOrInstall([installer()], cache)).postgres).not.toContain('killed');
});

test('an install whose programs do not run is reported, not repeated', async () => {
  const bin = installer('', { ...suitable, temporal: '' });
  await expect(findOrInstall([bin], publicDirectory())).rejects.toThrow('does not run');
});
