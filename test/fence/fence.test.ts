import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf, tryWrite } from '../support/forge';
import { until } from '../support/servers';

const deployment = useDeployment(forge);
const freeze = async (id) => deployment.reach(await startFreeze(id), 'done');
const startFreeze = (id) => deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'incident' });
const attempt = (sql) =>
  deployment.sql('eu-1', sql).then(
    () => 'written',
    (error) => error.code,
  );

describe('a frozen organization', () => {
  let id, neighbour, before;
  beforeAll(async () => {
    [id, neighbour] = [await addOrganization(deployment), await addOrganization(deployment)];
    before = await rowsOf(deployment, 'eu-1', id);
    await freeze(id);
  });
  const issues = () => `select id from issues where organization_id = ${id}`;

  test.each([
    ['an insert', () => `insert into projects (organization_id, name) values (${id}, 'new')`],
    ['an update', () => `update issues set title = 'new' where organization_id = ${id}`],
    ['a delete', () => `delete from issues where organization_id = ${id}`],
    ['a cascade', () => `delete from organizations where id = ${id}`],
    [
      'a write two parents away',
      () => `delete from reactions where note_id in (select id from notes where issue_id in (${issues()}))`,
    ],
    [
      'giving a row away',
      () => `update projects set organization_id = ${neighbour} where organization_id = ${id}`,
    ],
    [
      'taking a row in',
      () => `update projects set organization_id = ${id} where organization_id = ${neighbour}`,
    ],
    [
      'pointing a row at one of its parents',
      () => `update notes set issue_id = (${issues()} limit 1)
        where issue_id in (select id from issues where organization_id = ${neighbour})`,
    ],
    ['an update through a parent', () => `update notes set body = 'new' where issue_id in (${issues()})`],
    ['a cell-wide update', () => `update projects set name = 'all'`],
    ['a truncate', () => 'truncate reactions'],
    [
      'a replica session',
      () => `set session_replication_role = replica; delete from notes where issue_id in (${issues()})`,
    ],
    [
      'a session that only claims to be ours',
      () => `set cellwright.mover = on; delete from issues where organization_id = ${id}`,
    ],
  ])('refuses %s', async (_, sql) => {
    expect(await attempt(sql())).toBe('CW001');
    expect(await rowsOf(deployment, 'eu-1', id)).toEqual(before);
  });

  test('leaves its neighbours writable, adopted or not', async () => {
    expect(await tryWrite(deployment, 'eu-1', neighbour)).toBe('written');
    expect(await tryWrite(deployment, 'eu-1', await addOrganization(deployment, { adopt: false }))).toBe(
      'written',
    );
  });
});

test.each(['repeatable read', 'serializable'])(
  'refuses a %s snapshot from before the adoption',
  async (level) => {
    const id = await addOrganization(deployment, { adopt: false });
    const neighbour = await addOrganization(deployment, { adopt: false });
    const old = await deployment.connect('eu-1');
    await old.query(`begin isolation level ${level}; select from projects`);
    await deployment.ok('adopt', '--cell', 'eu-1', id, neighbour);
    await freeze(id);

    const rename = (organization) =>
      old.query(`update projects set name = 'late' where organization_id = $1`, [organization]);
    expect((await rename(neighbour)).rowCount).toBe(1);
    await expect(rename(id)).rejects.toMatchObject({ code: 'CW001' });
    await old.query('rollback');
  },
);

test("a freeze does not wait for a neighbour's open transaction", async () => {
  const [id, neighbour] = [await addOrganization(deployment), await addOrganization(deployment)];
  const open = await deployment.connect('eu-1');
  await open.query(`begin; update projects set name = 'open' where organization_id = ${neighbour}`);
  expect(await freeze(id)).toMatchObject({ status: 'done' });
  await open.query('commit');
});

test('a cell-wide transaction takes few locks, and still holds the freeze of each organization it wrote', async () => {
  await deployment.sql(
    'eu-1',
    `insert into organizations select n, 'many' from generate_series(100001, 120000) n`,
  );
  await deployment.ok('adopt', '--cell', 'eu-1', '119999');
  const open = await deployment.connect('eu-1');
  await open.query(`begin; update organizations set name = 'all' where id > 100000`);
  const locks = await open.query(
    `select from pg_locks where locktype = 'advisory' and pid = pg_backend_pid()`,
  );
  expect(locks.rowCount).toBeLessThan(20);

  const operation = await startFreeze('119999');
  await deployment.reach(operation, ({ blockers }) => blockers[0]?.kind === 'transaction');
  await open.query('commit');
  await deployment.reach(operation, 'done');
});

test('a prepared transaction holds a freeze, and is named', async () => {
  const id = await addOrganization(deployment);
  const gid = `${deployment.prefix}-${id}`;
  await deployment.sql(
    'eu-1',
    `begin; delete from issues where organization_id = ${id}; prepare transaction '${gid}'`,
  );

  const operation = await startFreeze(id);
  const { blockers } = await deployment.reach(operation, ({ blockers }) => blockers.length > 0);
  expect(blockers).toMatchObject([{ kind: 'transaction', id: gid }]);
  await deployment.sql('eu-1', `commit prepared '${gid}'`);
  await deployment.reach(operation, 'done');
});

test('overlapping writers cannot starve a freeze, and none commits after it', async () => {
  const id = await addOrganization(deployment);
  const write = async () => {
    const client = await deployment.connect('eu-1');
    const transaction = `begin; insert into projects (organization_id, name) values (${id}, 'busy'); select pg_sleep(0.05); commit`;
    for (;;) await client.query(transaction);
  };
  const writers = Array.from({ length: 6 }, () => write().catch((error) => error.code));
  await until(async () => (await rowsOf(deployment, 'eu-1', id)).length > 30);

  await freeze(id);
  const frozen = await rowsOf(deployment, 'eu-1', id);
  expect(await Promise.all(writers)).toEqual(Array(6).fill('CW001'));
  expect(await rowsOf(deployment, 'eu-1', id)).toEqual(frozen);
});

test("the application's migrations neither break its writes nor open the fence", async () => {
  const [id, neighbour] = [await addOrganization(deployment), await addOrganization(deployment)];
  await freeze(id);
  // One session throughout, since it has cached plans for the old names and types.
  const app = await deployment.connect('eu-1');
  const [frozen, free] = await Promise.all(
    [id, neighbour].map(
      async (it) =>
        (await deployment.sql('eu-1', `select id from issues where organization_id = ${it}`))[0]!.id,
    ),
  );
  const write = (issue) => app.query(`insert into notes values (default, ${issue}, 'x')`);

  for (const migration of [
    'select',
    'alter table issues rename organization_id to tenant_id',
    'alter table issues rename to tickets',
    'alter table notes rename issue_id to ticket_id',
    'alter table notes rename ticket_id to issue_id; alter table tickets rename to issues',
    'alter table issues rename tenant_id to organization_id',
    'alter table notes alter issue_id type integer',
  ]) {
    await deployment.sql('eu-1', migration);
    expect((await write(free)).rowCount).toBe(1);
    await expect(write(frozen)).rejects.toMatchObject({ code: 'CW001' });
  }
  await deployment.sql('eu-1', 'alter table issues drop organization_id');
  expect((await write(free)).rowCount).toBe(1);
});
