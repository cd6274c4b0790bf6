import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDirectory } from './scratch';

const root = join(__dirname, '../..');

const allowed = {
  domain: [],
  db: ['domain'],
  queues: ['domain'],
  services: ['domain', 'db', 'queues'],
  guard: ['domain'],
  workflows: ['domain'],
  activities: ['domain', 'db', 'queues', 'services'],
  api: ['domain', 'db', 'services', 'workflows'],
  worker: ['domain', 'db', 'queues', 'services', 'activities', 'workflows'],
  cli: ['domain', 'db', 'queues', 'services', 'api', 'worker'],
  example: [],
};
const folders = [...Object.keys(allowed), 'bench', 'test'];

/** Lints each import in a file of its own in the folder, and returns those that pass. */
function accepted(folder: string, sources: string[], keyword = 'import') {
  const cwd = scratchDirectory({
    '.oxlintrc.json': readFileSync(join(root, '.oxlintrc.json'), 'utf8'),
    ...Object.fromEntries(
      sources.map((source, i) => [
        `${folder}/${i}.ts`,
        `${keyword} { A } from '${source}';\nexport type B = typeof A;`,
      ]),
    ),
  });
  const lint = spawnSync(join(root, 'node_modules/.bin/oxlint'), ['--format=json'], {
    cwd,
    encoding: 'utf8',
  });
  const refused = JSON.parse(lint.stdout).diagnostics.map(({ filename }) => filename);
  return sources.filter((_, i) => !refused.includes(`${folder}/${i}.ts`));
}

const paths = (names: string[]) => names.map((name) => `../../${name}/file`).toSorted();

test.each(Object.entries(allowed))('%s/ may import only %j', (folder, others) => {
  expect(accepted(`${folder}/subject`, paths(folders))).toEqual(paths([folder, ...others]));
});

test.each(['bench', 'test'])('%s/ may import anything', (folder) => {
  expect(accepted(`${folder}/subject`, paths(folders))).toEqual(paths(folders));
});

test('the guard may import db/cell/, but not the control database or Temporal', () => {
  const sources = ['../db/cell/fence', '../db/control/moves', '../db', '@temporalio/client'];
  expect(accepted('guard', sources)).toEqual(['../db/cell/fence']);
});

test('workflows may import the types of activities', () => {
  expect(accepted('workflows', ['../activities', '../db'], 'import type')).toEqual(['../activities']);
});

test.each(['domain', 'workflows'])('%s/ may not import Node built-ins', (folder) => {
  expect(accepted(folder, ['node:fs', 'crypto', 'zod'])).toEqual(['zod']);
});
