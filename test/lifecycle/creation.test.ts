import { useDeployment } from '../support/deployment';
import { tryWrite } from '../support/forge';
import { until } from '../support/servers';
import { addUser } from '../support/users';
import { at, blueprint, create, createActive, eventsOf, reachState } from './scene';

const deployment = useDeployment(blueprint);
const refusal = async (body) =>
  (await deployment.api('POST', '/v1/organizations', { path: 'refused', ...body })).body.code;
const claimsOf = (id) =>
  deployment.sql('control', 'select value, confirmed from control.claims where organization_id = $1', [id]);

test('concurrent creations get ids of their own, and spread over the cells', async () => {
  const created = await Promise.all([1, 2, 3, 4].map(() => create(deployment)));
  expect(new Set(created.map(({ id }) => id)).size).toBe(4);
  expect(created.filter(({ cell }) => cell === 'eu-1')).toHaveLength(2);
});

test('an organization is sealed and its path reserved, until confirming provisions it', async () => {
  const name = `O'Neil :path $1`;
  const { id, state } = await deployment.ok('org', 'create', 'Acme', '--name', name, '--cell', 'eu-1');
  expect(state).toBe('unconfirmed');
  expect(await claimsOf(id)).toEqual([{ value: 'acme', confirmed: false }]);
  await expect(
    deployment.sql('eu-1', `insert into organizations values ($1, 'early')`, [id]),
  ).rejects.toMatchObject({ code: 'CW001' });
  expect(await refusal({ path: 'ACME' })).toBe('claim_taken');

  expect(await deployment.ok('org', 'confirm', id)).toMatchObject({ state: 'active', name });
  expect(await deployment.sql('eu-1', 'select name from organizations where id = $1', [id])).toEqual([
    { name },
  ]);
  expect(await claimsOf(id)).toEqual([{ value: 'acme', confirmed: true }]);
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
  expect(await eventsOf(deployment, id)).toEqual(['create', 'confirm', 'activate']);
});

test('the id of a tenant that was never adopted is refused, and passed over', async () => {
  await deployment.sql('eu-2', `insert into organizations values (9007199254740993, 'stranger')`);
  expect(await refusal({ id: '9007199254740993', cell: 'eu-1' })).toBe('organization_conflict');
  expect((await create(deployment)).id).toBe('9007199254740994');
  expect(await tryWrite(deployment, 'eu-2', '9007199254740993')).toBe('written');
});

test.each([{ id: '007' }, { id: 'abc' }, { path: 'a/b' }, { name: ' ' }, { ownerId: 999 }])(
  '%j is refused, and leaves no claim',
  async (body) => {
    expect(await refusal(body)).toBe('invalid_request');
    expect(await deployment.sql('control', `select from control.claims where value = 'refused'`)).toEqual([]);
  },
);

test('failed provisioning shows its error without the row, and recovers', async () => {
  await deployment.sql('eu-1', `alter table organizations add constraint picky check (name <> 'Secret Ltd')`);
  const { id } = await create(deployment, { name: 'Secret Ltd', cell: 'eu-1' });
  const { code, stderr } = await deployment.cli('org', 'confirm', id);
  expect(code).toBe(1);
  expect(stderr).toContain('picky');
  expect(stderr + deployment.log).not.toContain('Secret');
  expect((await deployment.get(at(id))).state).toBe('confirmed');

  await deployment.sql('eu-1', 'alter table organizations drop constraint picky');
  await reachState(deployment, id, 'active');
  expect((await deployment.get(at(id))).lastError).toBeNull();
});

test('the statement is not run again when activation is retried', async () => {
  const { id } = await create(deployment, { cell: 'eu-1' });
  const blocker = await deployment.connect('control');
  await blocker.query('begin');
  await blocker.query('select from control.claims where organization_id = $1 for update', [id]);
  await deployment.post(at(id, 'confirm'));
  const endActivation = `select pg_terminate_backend(pid) from pg_stat_activity
    where datname = current_database() and wait_event_type = 'Lock' and query like 'update control.claims%'`;
  await until(async () => (await deployment.sql('control', endActivation)).length);
  await blocker.query('rollback');
  await reachState(deployment, id, 'active');
  expect(await eventsOf(deployment, id)).toEqual(['create', 'confirm', 'activate']);
});

test('renaming releases the old path, keeps names out of the trail, and is refused under a hold', async () => {
  const id = await createActive(deployment, { path: 'before' });
  expect(await deployment.ok('org', 'rename', id, '--path', 'after')).toMatchObject({
    name: 'before',
    path: 'after',
  });
  await create(deployment, { path: 'before' });
  expect((await deployment.api('PATCH', at(id), { path: 'before' })).body.code).toBe('claim_taken');
  expect(await claimsOf(id)).toEqual([{ value: 'after', confirmed: true }]);
  expect(JSON.stringify(await deployment.ok('org', 'audit', id))).not.toMatch(/before|after/);

  await deployment.ended(await deployment.post(at(id, 'freeze'), { reason: 'legal' }));
  expect((await deployment.api('PATCH', at(id), { name: 'x' })).body).toMatchObject({
    status: 403,
    code: 'organization_read_only',
  });
});

test('an owner sees that the organization is read-only, and neither why nor in which cell', async () => {
  const id = await createActive(deployment);
  const owner = await addUser(deployment, id, { role: 'owner' });
  await deployment.ended(await deployment.post(at(id, 'freeze'), { reason: 'legal' }));

  const answers = await Promise.all(
    [at(id), at(id, 'audit-events'), '/v1/organizations'].map((url) => owner.api('GET', url)),
  );
  for (const { body } of answers) {
    expect(JSON.stringify(body)).toContain('read_only');
    expect(JSON.stringify(body)).not.toMatch(/legal|eu-1/);
  }
});

test('pages add up to the whole list, which can be filtered', async () => {
  const { items } = await deployment.ok('org', 'list');
  const first = await deployment.get('/v1/organizations?limit=2');
  const rest = await deployment.get(`/v1/organizations?cursor=${first.nextCursor}`);
  expect([...first.items, ...rest.items]).toEqual(items);
  const wanted = items.filter(({ cell, state }) => cell === 'eu-1' && state === 'unconfirmed');
  expect(wanted.length).toBeGreaterThan(1);
  expect((await deployment.ok('org', 'list', '--cell', 'eu-1', '--state', 'unconfirmed')).items).toEqual(
    wanted,
  );
});

test('a user owns what they create, and lists only their own', async () => {
  const home = await createActive(deployment);
  const user = await addUser(deployment, home);
  expect((await user.api('POST', '/v1/organizations', { path: 'mine', cell: 'eu-1' })).status).toBe(403);
  const { id } = (await user.api('POST', '/v1/organizations', { path: 'mine' })).body;
  await reachState(deployment, id, 'active');
  const listed = async () => (await user.api('GET', '/v1/organizations')).body.items.map((item) => item.id);
  expect(await listed()).toEqual([home, id]);

  expect((await user.api('POST', at(home, 'soft-delete'))).status).toBe(403);
  expect((await user.api('POST', at(id, 'soft-delete'), { withContents: true })).status).toBe(403);
  expect((await user.api('POST', at(id, 'soft-delete'))).status).toBe(200);
  await deployment.post(at(home, 'soft-delete'));
  expect(await listed()).toEqual([id]);
  expect((await user.api('POST', at(id, 'restore'))).body.state).toBe('active');
  const { items } = (await user.api('GET', at(id, 'audit-events'))).body;
  expect(items.at(-1).actor).toEqual({ type: 'user', name: `user ${user.id}`, userId: user.id });
});

describe('with a sequence, a closed cell and no statement', () => {
  const other = useDeployment({
    ...blueprint,
    schema: blueprint.schema.replace('id bigint primary key', 'id bigserial primary key'),
    config: {},
    cell: (name) => ({ acceptsNew: name === 'eu-2' }),
  });

  test('only a named cell may be a closed one', async () => {
    expect([(await create(other)).cell, (await create(other)).cell]).toEqual(['eu-2', 'eu-2']);
    expect((await create(other, { cell: 'eu-1' })).cell).toBe('eu-1');
  });

  test('ids come from the sequence, skip those in use, and leave the row to the application', async () => {
    const last = BigInt((await create(other)).id);
    await other.sql('eu-1', `insert into organizations values (${last + 1n}, 'stranger')`);
    const id = await createActive(other, { cell: 'eu-2' });
    expect(id).toBe(String(last + 2n));
    expect(
      await other.sql('eu-2', `insert into organizations values ($1, 'own') returning id`, [id]),
    ).toEqual([{ id }]);
  });
});
