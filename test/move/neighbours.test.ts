// Bulk reads and deletions share a cell with migrations, other tenants and earlier attempts at the same step.
import { occupied } from '../../db/cell/census';
import { collisions } from '../../db/cell/move/conflicts';
import { ownedBy } from '../../db/cell/ownership';
import { deleteRows } from '../../db/cell/purge';
import { reading } from '../../db/cell/sessions';
import { loadSchema } from '../../services/checks';
import { loadConfig } from '../../services/config';
import { describeFailure } from '../../services/failure';
import { Platform } from '../../services/platform';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';
import { until } from '../support/servers';

const partitioned = (name) => `create table ${name} (organization_id bigint, day int) partition by list (day);
  ${Array.from({ length: 60 }, (_, day) => `create table ${name}_${day} partition of ${name} for values in (${day});`).join('')}`;
const deployment = useDeployment(
  {
    schema: `${forge.schema} ${partitioned('clicks')} ${partitioned('views')}
      do $$ begin execute format('alter database %I set deadlock_timeout = 30000', current_database()); end $$;
      create table links (organization_id bigint, kind text, target text);
      create unique index on links ((target::uuid)) where kind in ('a', 'b', 'c', 'd', 'e', 'f', 'g', 'h');
      create table tokens (organization_id bigint, token uuid, revoked boolean);
      create unique index on tokens (token) where not revoked;
      create table steps (organization_id bigint, run uuid, position int, unique (run, position));`,
    tenancy:
      forge.tenancy +
      ['clicks', 'views', 'links', 'tokens', 'steps']
        .map((name) => `  public.${name}: { key: organization_id }\n`)
        .join(''),
  },
  'prepare',
);
let platform, tables;
beforeAll(async () => {
  await deployment.ok('install');
  platform = new Platform(await loadConfig(deployment.configFile));
  ({ tables } = await loadSchema(platform, platform.cell('eu-1')));
});
afterAll(() => platform.close());

const table = (name) => tables.find((it) => it.name === name);
const workOn = (organizationId, cell = 'eu-1') => ({
  cell: platform.cell(cell).db,
  operationId: `test-${organizationId}`,
  organizationId,
  signal: new AbortController().signal,
});
const WAITING = `pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
const untilOneWaits = () =>
  until(async () => (await deployment.sql('eu-1', `select from ${WAITING}`)).length);

test('a deletion that keeps losing its batch to another attempt does not report rows that survive', async () => {
  const id = await addOrganization(deployment, { issues: 6, adopt: false });
  const rival = await deployment.connect('eu-1');
  const batch = `select r.ctid from only reactions r where ${ownedBy(table('reactions'), id)} limit 1`;
  let overtaken: Promise<unknown> | undefined;
  async function permitted() {
    await overtaken;
    await rival.query(`begin; delete from reactions where ctid = any (array(${batch}))`);
    overtaken = untilOneWaits().then(() => rival.query('commit'));
    return true;
  }

  await deleteRows(workOn(id), [table('reactions')], { permitted, largestBatch: 1 });

  await overtaken;
  expect(await rowsOf(deployment, 'eu-1', id)).not.toContainEqual(expect.stringMatching(/^reactions/));
});

test('a deletion that is looking for rows gives way to a migration', async () => {
  const id = await addOrganization(deployment, { adopt: false });
  const migration = await deployment.connect('eu-1');
  await migration.query('begin; lock reactions');
  const deletion = deleteRows(workOn(id), tables, { permitted: async () => true }).catch(describeFailure);
  await untilOneWaits();

  await migration.query('lock projects; commit');

  expect(await deletion).toEqual({ code: 'unavailable', message: expect.stringContaining('terminating') });
});

test('a search for rows does not lock the partitions of several large tables at once', async () => {
  const holder = await deployment.connect('eu-1');
  await holder.query('begin; lock views_59');
  const search = occupied(workOn('1'), [table('clicks'), table('views')]);
  await untilOneWaits();

  const locked = await deployment.sql(
    'eu-1',
    `select relation::regclass::text from pg_locks where pid in (select pid from ${WAITING})`,
  );
  await holder.query('rollback');

  expect(await search).toEqual([]);
  expect(locked).toContainEqual({ relation: 'views_0' });
  expect(locked).not.toContainEqual({ relation: 'clicks_0' });
});

describe('the search for collisions', () => {
  /** Also says how many rows the destination read without an index. */
  const search = (name) =>
    reading(workOn('1'), (source) =>
      reading(workOn('1', 'eu-2'), async (destination) => {
        const problems = await collisions(source, destination, table(name), '1');
        const [stats] = await destination.rows(
          'select seq_tup_read::int from pg_stat_xact_user_tables where relname = $1',
          [name],
        );
        return { problems, scanned: stats!.seq_tup_read };
      }),
    );
  const uuid = (seed) => `md5((${seed})::text)::uuid`;

  test("evaluates a partial index's expression only for the rows that it covers", async () => {
    const add = (cell, owner, seed) =>
      deployment.sql(
        cell,
        `insert into links values (${owner}, 'url', 'no uuid'), (${owner}, 'a', ${uuid(seed)})`,
      );
    await Promise.all([add('eu-1', 1, 1), add('eu-2', 2, 2)]);
    expect((await search('links')).problems).toEqual([]);

    await add('eu-2', 2, 1);
    expect((await search('links')).problems).toEqual([expect.stringContaining('already uses')]);
  });

  test.each([
    ['a partial index', 'tokens', (owner) => `${uuid(`n * 10 + ${owner}`)}, false`],
    ['a first column with few values', 'steps', (owner) => `${uuid(`n % 20 * 10 + ${owner}`)}, n`],
  ])("does not compare a batch with each of the destination's rows, given %s", async (_, name, values) => {
    const fill = (cell, owner) =>
      deployment.sql(
        cell,
        `insert into ${name} select ${owner}, ${values(owner)} from generate_series(1, 5000) n; analyze ${name}`,
      );
    await Promise.all([fill('eu-1', 1), fill('eu-2', 2)]);

    const { problems, scanned } = await search(name);

    expect(problems).toEqual([]);
    expect(scanned).toBeLessThan(5000);
  });
});
