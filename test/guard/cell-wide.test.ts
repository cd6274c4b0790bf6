import { randomUUID } from 'node:crypto';
import { type Job, Queue, Worker } from 'bullmq';
import { Pool } from 'pg';
import { activeScope, createGuard, currentOrganization, jobData, withOrganization } from '../../guard';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { servers, until } from '../support/servers';

const role = `app_${randomUUID().slice(0, 8)}`;
const deployment = useDeployment({
  schema: `${forge.schema};
    alter table notes add author_id bigint;
    alter table issues add author_id bigint;
    create table loose_foreign_keys_deleted_records (
      id bigserial, partition bigint default 1, fully_qualified_table_name text default 'public.users',
      primary_key_value bigint, status smallint default 1, consume_after timestamptz default now(),
      primary key (partition, id));
    create role ${role};
    grant all on all tables in schema public to ${role}`,
  tenancy: `${forge.tenancy}  public.loose_foreign_keys_deleted_records: local\n`,
});
const sql = (text, values?) => deployment.sql('eu-1', text, values);
const add = (issues = 1) => addOrganization(deployment, { issues });
const freeze = async (id) =>
  deployment.ended(await deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'legal' }));
const thaw = (id) => deployment.post(`/v1/organizations/${id}/thaw`, {});

const job = { name: 'sweep', id: 'j1' };
const root = { table: 'public.organizations', key: 'id' };
const logged: object[] = [];
let pool: Pool;
let guard: ReturnType<typeof createGuard>;

beforeAll(() => {
  // The application's role, with no rights but those on its own tables.
  pool = new Pool({ connectionString: deployment.urls['eu-1'], options: `-c role=${role}` });
  guard = createGuard({ pool, logger: { warn: (fields) => logged.push(fields) } });
});
afterAll(() => pool.end());

test('cell-wide work goes on past a freeze and a failure, and reaches tenants not adopted', async () => {
  const [overtaken, broken, later] = [await add(), await add(), await add()];
  const unadopted = await addOrganization(deployment, { adopt: false });
  const done: unknown[] = [];
  const run = guard.forEachActive(job, root, async (id) => {
    if (id === overtaken) await Promise.all([freeze(overtaken), freeze(later)]);
    if (id === broken) throw new Error('broken');
    await pool.query(`update projects set name = 'swept' where organization_id = $1`, [id]);
    done.push(currentOrganization());
  });
  await expect(run).rejects.toThrow(`sweep failed for organization ${broken}: Error: broken`);
  expect(done).toEqual([unadopted]);
  expect(logged).toMatchObject(
    [overtaken, later].map((id) => ({ organization_id: id, worker: 'sweep', jid: 'j1' })),
  );
  const { rows } = await pool.query(`select id from organizations where ${activeScope('id')} order by id`);
  expect(rows).toEqual([{ id: broken }, { id: unadopted }]);
});

test('each organization has one turn, across pages', async () => {
  await sql(`create view many as select generate_series(1001, 2500) as id; grant select on many to ${role}`);
  const seen: string[] = [];
  await guard.forEachActive(job, { table: 'many', key: 'id' }, async (id) => seen.push(id));
  expect(seen).toEqual(Array.from({ length: 1500 }, (_, n) => String(1001 + n)));
});

test("loose-key cleanup leaves a frozen organization's children until the thaw, and starves nobody", async () => {
  const [frozen, active] = [await add(150), await add(1200)];
  // The frozen one has more than a page of records, all first in line. The last record is shared.
  await sql(
    `update issues set author_id = case when organization_id = ${frozen} and title <> 'issue 1' then id else -1 end
       where organization_id in (${frozen}, ${active});
     update notes n set author_id = i.author_id from issues i where i.id = issue_id and i.author_id is not null;
     insert into loose_foreign_keys_deleted_records (primary_key_value)
       select distinct author_id from issues where author_id is not null order by 1 desc;
     delete from reactions where note_id in (select id from notes where author_id is not null)`,
  );
  await freeze(frozen);
  const parent = { table: 'users', column: 'author_id' };
  const clean = () =>
    guard.cleanLooseKeys(job, {
      children: {
        notes: [{ ...parent, on_delete: 'async_delete' }],
        issues: [{ ...parent, on_delete: 'async_nullify' }],
      },
    });
  const left = (id) =>
    sql(
      `select count(distinct i.id)::int as issues, count(i.author_id)::int as authored, count(n.id)::int as notes,
         (select count(*)::int from loose_foreign_keys_deleted_records where status = 1) as pending
       from issues i left join notes n on n.issue_id = i.id where organization_id = $1`,
      [id],
    );

  await clean();
  expect(await left(active)).toEqual([{ issues: 1200, authored: 0, notes: 0, pending: 150 }]);
  expect(await left(frozen)).toEqual([{ issues: 150, authored: 150, notes: 150, pending: 150 }]);
  expect(logged.at(-1)).toMatchObject({ organization_id: frozen, worker: 'sweep', jid: 'j1' });

  await thaw(frozen);
  await sql('update loose_foreign_keys_deleted_records set consume_after = now()');
  await clean();
  expect(await left(frozen)).toEqual([{ issues: 150, authored: 0, notes: 0, pending: 0 }]);
});

test('loose-key cleanup refuses a child table whose owners it cannot tell', async () => {
  const children = { loose_foreign_keys_deleted_records: [] };
  await expect(guard.cleanLooseKeys(job, { children })).rejects.toThrow('has no sharding key');
});

test('a freeze waits for running and queued jobs only, and a later one runs after the thaw', async () => {
  const id = await add();
  const options = { connection: { url: servers.valkey['eu-1'] }, prefix: deployment.prefix };
  const queue = new Queue('builds', options);
  const ran: string[] = [];
  let released = false;
  const run = async ({ name }: Job) => {
    await until(() => released);
    await pool.query('update projects set name = $1 where organization_id = $2', [name, id]);
    ran.push(name);
  };
  const worker = new Worker('builds', guard.processor(run), options);
  try {
    const later = await withOrganization(id, async () => {
      await queue.add('running', jobData({}));
      await queue.add('queued', jobData({}));
      return queue.add('later', jobData({}), { delay: 3_600_000 });
    });
    const operation = await deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'legal' });
    const state = async () => (await deployment.get(`/v1/organizations/${id}`)).state;
    await deployment.reach(operation, (it) => JSON.stringify(it).includes('"worker":"queued"'));
    expect(await state()).toBe('read_only_initialization');

    released = true;
    await deployment.ended(operation);
    expect(await state()).toBe('read_only');
    await later.promote();
    await until(() => logged.some((line) => 'worker' in line && line.worker === 'later'));
    expect(ran).toEqual(['running', 'queued']);

    await thaw(id);
    await until(() => later.isCompleted());
    expect(ran).toEqual(['running', 'queued', 'later']);
  } finally {
    released = true;
    await Promise.all([worker.close(), queue.close()]);
  }
});
