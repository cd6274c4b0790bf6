import { fire, getOrganization } from '../../db/control/organizations';
import { Database } from '../../db/postgres';
import { SYSTEM } from '../../domain/lifecycle';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge, tryWrite } from '../support/forge';

const deployment = useDeployment({
  ...forge,
  config: { defaultOrganization: 1, drain: { escalateAfter: '1s' } },
});
beforeAll(() => addOrganization(deployment));

const show = (id) => deployment.get(`/v1/organizations/${id}`);
const freeze = async (id, reason) =>
  deployment.ended(await deployment.post(`/v1/organizations/${id}/freeze`, { reason }));
const thaw = (id, reason?) => deployment.api('POST', `/v1/organizations/${id}/thaw`, { reason });

test('holds stack, repeats apply once, and every step is audited', async () => {
  const id = await addOrganization(deployment);
  const first = await deployment.ok('freeze', id, '--reason', 'billing');
  expect(await show(id)).toMatchObject({ state: 'read_only' });
  expect((await freeze(id, 'billing')).id).toBe(first.id);
  await freeze(id, 'legal');
  expect(await tryWrite(deployment, 'eu-1', '1')).toBe('written');

  expect((await thaw(id)).status).toBeGreaterThanOrEqual(400);
  expect((await thaw(id, 'billing')).body).toMatchObject({ state: 'read_only', holds: ['legal'] });
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('CW001');
  expect(await deployment.ok('thaw', id)).toMatchObject({ state: 'active', holds: [] });
  await thaw(id, 'legal');
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');

  const trail = await deployment.sql(
    'control',
    `select event from control.audit_events where organization_id = $1 and event ~ '_(read_only|hold)$' order by id`,
    [id],
  );
  expect(trail.map(({ event }) => event)).toEqual([
    'start_read_only',
    'confirm_read_only',
    'place_hold',
    'lift_hold',
    'exit_read_only',
  ]);
  expect(
    await deployment.sql('control', 'select lock_version from control.organizations where id = $1', [id]),
  ).toEqual([{ lock_version: 3 }]);
});

test('the default organization is refused, and keeps the error', async () => {
  expect((await deployment.api('POST', '/v1/organizations/1/freeze', { reason: 'legal' })).status).toBe(409);
  expect(await show('1')).toMatchObject({
    state: 'active',
    lastError: expect.stringContaining('default organization'),
  });
});

test('a freeze waits for an open writer, and names it', async () => {
  const id = await addOrganization(deployment);
  const writer = await deployment.connect('eu-1');
  await writer.query('begin');
  const { rows } = await writer.query(
    `insert into projects (organization_id, name) values ($1, 'open') returning pg_backend_pid() as pid`,
    [id],
  );

  expect(await deployment.cli('freeze', id, '--reason', 'incident')).toMatchObject({
    code: 3,
    stdout: expect.stringMatching(`blocker.*${rows[0].pid}`),
  });
  expect((await show(id)).state).toBe('read_only_initialization');
  await writer.query('commit');
  expect((await freeze(id, 'incident')).status).toBe('done');
  expect((await show(id)).state).toBe('read_only');
});

test.each([
  `update control.audit_events set event = ''`,
  'delete from control.audit_events',
  'truncate control.audit_events',
])('the audit trail refuses: %s', (statement) =>
  expect(deployment.sql('control', statement)).rejects.toThrow('append-only'),
);

test('of two racing transitions, one wins', async () => {
  const control = new Database('control', deployment.urls.control);
  const seen = await getOrganization(control, await addOrganization(deployment));
  const race = () =>
    control
      .transaction((tx) => fire(tx, seen, { event: 'start_read_only', actor: SYSTEM, reason: 'legal' }))
      .then(
        () => 'won',
        (error) => error.code,
      );
  const results = await Promise.all([race(), race()]);
  await control.close();
  expect(results).toEqual(expect.arrayContaining(['won', 'illegal_transition']));
});
