// Everything that must stay out of history and logs contains the word "hush".
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { Queue } from 'bullmq';
import { at, create, createActive } from '../lifecycle/scene';
import { blockedBy, WEEK_MS } from '../move/scene';
import { useDeployment } from '../support/deployment';
import { forge } from '../support/forge';
import { servers, until } from '../support/servers';
import { addUser, jwt } from '../support/users';
import { runsOf, textOf } from './histories';

const schema = `${forge.schema}
  create function provide(id bigint, name text) returns void language plpgsql as $$ begin
    if name like '%cast' then perform name::int; end if;
    if name like '%raise' then raise 'No % here', name using errcode = 'insufficient_privilege'; end if;
    insert into organizations values (id, name);
    insert into projects (organization_id, name, slug) values (id, 'hush project', name);
  end $$;`;
const deployment = useDeployment(
  { ...forge, schema, config: { provision: 'select provide(:id, :name)' } },
  'prepare',
);
const deadRedis = createServer((socket) => socket.destroy());
afterAll(() => void deadRedis.close());

let count = 0;
const named = (name, cell = 'eu-1') => ({
  id: String(++count),
  name,
  path: `hush-${count}`,
  cell,
  confirm: true,
});
const withLogin = (url) =>
  Object.assign(new URL(url), { username: 'stranger', password: 'hush-password' }).href;

test('no row, payload, credential or personal detail reaches history or the log', async () => {
  await deployment.ok('install');
  let service = await deployment.start('serve');
  const id = await createActive(deployment, named('Hush Ltd'));

  const twin = await createActive(deployment, named('Hush Ltd', 'eu-2'));
  await deployment.ok('org', 'isolate', id);
  const moving = await deployment.move(id);
  expect(moving.status).toBe('failed');
  for (const [name, sqlstate] of [
    ['Hush Ltd', '23505'],
    ['Hush cast', '22P02'],
    ['Hush raise', '42501'],
  ]) {
    const failing = await create(deployment, named(name));
    expect(await until(async () => (await deployment.get(at(failing.id))).lastError)).toContain(sqlstate);
  }

  const other = await createActive(deployment, named('Hush Inc'));
  await deployment.ok('org', 'isolate', other);
  const owner = await addUser(deployment, other, { role: 'owner' });
  for (const command of ['soft-delete', 'restore'])
    expect((await owner.api('POST', at(other, command), {})).status).toBe(200);
  const queue = new Queue('mail', { connection: { url: servers.valkey['eu-1'] }, prefix: deployment.prefix });
  await queue.add('send', { meta: { organizationId: other }, to: 'hush@example.com' }, { delay: WEEK_MS });
  await queue.close();
  const move = await deployment.reach(await deployment.startMove(other, { autoApprove: true }), 'escalated');
  await deployment.post(`/v1/moves/${move.id}/kill`);
  expect(await deployment.ended(move)).toMatchObject({ status: 'done' });

  await once(deadRedis.listen(0, '127.0.0.1'), 'listening');
  const dead = `redis://127.0.0.1:${(deadRedis.address() as AddressInfo).port}`;
  const queues = [dead, servers.valkey['eu-2']].map((url, n) => ({
    kind: 'bullmq',
    prefix: `${deployment.prefix}-${n}`,
    url: withLogin(url),
  }));
  deployment.configure({
    drain: { escalateAfter: '1s' },
    cells: {
      'eu-1': { database: withLogin(deployment.urls['eu-1']), queues: [] },
      'eu-2': { database: deployment.urls['eu-2'], queues },
    },
  });
  await deployment.kill(service, 'SIGTERM');
  service = await deployment.start('serve');
  const freeze = await deployment.post(at(twin, 'freeze'), { reason: 'incident' });
  await deployment.reach(freeze, (now) => now.status === 'escalated' && blockedBy('unreadable')(now));
  expect((await deployment.api('POST', at(id, 'soft-delete'))).status).toBeGreaterThanOrEqual(500);
  await until(() => /step failed.*stranger|stranger.*step failed/.test(deployment.log));
  await deployment.kill(service, 'SIGTERM');

  const temporal = await deployment.temporal();
  let histories = '';
  for (const { workflowId, runId } of await runsOf(deployment, temporal)) {
    const handle = temporal.workflow.getHandle(workflowId, runId);
    // The failure of an activity that is still retrying is kept beside the history.
    histories += textOf([await handle.fetchHistory(), (await handle.describe()).raw]);
  }
  for (const decoded of ['"unreadable"', '"scheduled"', `user ${owner.id}`, moving.error.message])
    expect(histories).toContain(decoded);
  const secrets = [
    'hush',
    deployment.token,
    jwt.secret,
    owner.username,
    owner.headers.authorization.slice(7),
  ];
  const lines = `${histories}\n${deployment.log}`.toLowerCase().split('\n');
  expect(lines.filter((line) => secrets.some((secret) => line.includes(secret.toLowerCase())))).toEqual([]);
}, 120_000);
