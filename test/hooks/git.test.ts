import { execFile } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { createSchema, startApplication } from '../../dist/cli/demo/application';
import { startHooks } from '../../dist/cli/demo/hooks';
import { postSigned } from '../../services/webhook';
import { CELLS, Deployment } from '../support/deployment';
import { servers, until } from '../support/servers';

const deployment = new Deployment();
const at = (...path: string[]) => join(deployment.directory, ...path);
const remotes = {};
const running: { stop(): Promise<void> }[] = [];
let hooks;

async function git(...args: string[]) {
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  const env = { PATH: process.env.PATH };
  return (await promisify(execFile)('git', [...identity, ...args], { cwd: at(), env })).stdout.trim();
}

async function push(cell: string, message: string) {
  await git('-C', 'work', 'commit', '--allow-empty', '-m', message);
  await git('-C', 'work', 'push', remotes[cell], 'main');
}

beforeAll(async () => {
  hooks = await startHooks(at('hooks'), Object.fromEntries(CELLS.map((it) => [it, at(it, 'repositories')])));
  running.push(hooks);
  await deployment.prepare({
    schema: 'select',
    tenancy: readFileSync(join(__dirname, '../../example/tenancy.yml'), 'utf8'),
    config: { hooks: [{ name: 'git', url: hooks.url, secret: hooks.secret }] },
  });
  await createSchema(deployment.urls['eu-1'], [{ name: 'First', issues: 4 }]);
  await createSchema(deployment.urls['eu-2'], []);
  await deployment.ok('install');
  await Promise.all([
    deployment.start('serve'),
    ...CELLS.map(async (cell) => {
      const stores = { database: deployment.urls[cell], redis: `${servers.valkey[cell]}/5` };
      const application = await startApplication(at(cell), stores);
      running.push(application);
      remotes[cell] = `${application.url}/organizations/1/projects/1.git`;
    }),
  ]);
  await deployment.ok('adopt', '--cell', 'eu-1');
});
afterAll(async () => {
  await Promise.all(running.map((it) => it.stop()));
  await deployment.close();
});

test('a repository moves with a push that was under way at the freeze, and late calls change nothing', async () => {
  await git('init', '--initial-branch=main', 'work');
  await push('eu-1', 'before');
  const move = await deployment.reach(await deployment.startMove('1'), 'awaiting_approval');

  // Holds the next push inside Git, after the guard has let it in.
  const script = `#!/bin/sh\ntouch '${at('held')}'\nwhile [ -e '${at('held')}' ]; do sleep 0.05; done\n`;
  writeFileSync(at('eu-1/repositories/1/1.git/hooks/pre-receive'), script, { mode: 0o755 });
  const pushed = push('eu-1', 'during');
  await until(() => existsSync(at('held')));
  await deployment.post(`/v1/moves/${move.id}/approve`);
  await deployment.reach(move, ({ pauseMs, blockers }) => pauseMs !== null && blockers.length > 0);
  rmSync(at('held'));
  await pushed;
  expect(await deployment.ended(move)).toMatchObject({ status: 'done' });

  await git('clone', remotes['eu-2'], 'moved');
  expect(await git('-C', 'moved', 'log', '--format=%s')).toBe('during\nbefore');

  await push('eu-2', 'after');
  const { id, ...last } = JSON.parse(readFileSync(at('eu-2/repositories/.hooks/1'), 'utf8'));
  expect(await postSigned(hooks, id, last)).toMatchObject({ status: 204 });
  expect(await postSigned(hooks, 'late', { ...last, type: 'copy' })).toMatchObject({ status: 204 });
  expect(await postSigned(hooks, 'old', { ...last, type: 'purge', epoch: 1 })).toMatchObject({ status: 204 });
  expect((await fetch(hooks.url, { method: 'POST', body: JSON.stringify(last) })).status).toBe(401);
  await deployment.ok('moves', 'purge', move.id);

  expect(existsSync(at('eu-1/repositories/1'))).toBe(false);
  await git('-C', 'moved', 'pull');
  expect(await git('-C', 'moved', 'log', '--format=%s')).toBe('after\nduring\nbefore');
});
