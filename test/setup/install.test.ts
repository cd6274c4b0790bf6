import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CELLS, useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { createDatabase, query } from '../support/servers';

const schema = `${forge.schema}
  create sequence shared;
  create table small (id serial primary key, organization_id bigint);
  create table modern (id bigint generated always as identity primary key, organization_id bigint);
  create table one (id bigint primary key default nextval('shared'), organization_id bigint);
  create table two (id int primary key default nextval('shared'), organization_id bigint);
  insert into small values (5000); insert into two values (7000);`;
const NUMBERED = ['small', 'modern', 'one', 'two'];
const tenancy =
  forge.tenancy + NUMBERED.map((name) => `  public.${name}: { key: organization_id }\n`).join('');
const deployment = useDeployment({ schema, tenancy }, 'prepare');

const ranges = () => deployment.sql('control', 'select * from control.id_ranges order by sequence, first');
const nextId = async (url, table) =>
  Number((await query(url, `insert into ${table} default values returning id`))[0]!.id);
const withCell = (name, database) => ({
  cells: { ...(deployment.config.cells as object), [name]: { database, queues: [] } },
});

async function expectUntouched() {
  for (const name of ['control', ...CELLS] as const)
    expect(
      await deployment.sql(name, `select from pg_namespace where nspname in ('control', 'cellwright')`),
    ).toEqual([]);
}

async function refusal(changes) {
  const before = deployment.config;
  deployment.configure(changes);
  const { code, stdout, stderr } = await deployment.cli('--json', 'install');
  deployment.configure(before);
  expect(code).toBe(1);
  expect(stdout + stderr).not.toContain('hunter2');
  await expectUntouched();
  return JSON.parse(stdout).error.message;
}

describe('before the first install', () => {
  test('a cell that cannot be reached is named, without its password', async () => {
    const url = Object.assign(new URL('absent', deployment.urls['eu-2']), { password: 'hunter2' });
    expect(await refusal(withCell('eu-2', url.href))).toContain('Cannot reach cell eu-2');
  });

  test('two names for one database are refused', async () => {
    expect(await refusal(withCell('eu-2', `${deployment.urls['eu-1']}?application_name=other`))).toContain(
      'eu-1 and eu-2 are one database',
    );
  });

  test('all mistakes in the map are reported at once', async () => {
    const wrong = tenancy.replace('public.plans', 'public.plan').replace('issue_id', 'isue_id');
    writeFileSync(join(deployment.directory, 'wrong.yml'), wrong);
    expect(await refusal({ tenancy: 'wrong.yml' })).toMatch(
      /no table public.plan;.*public.plans is not in the map.*no column isue_id/s,
    );
  });

  test('a dry run prints SQL and changes nothing', async () => {
    expect((await deployment.cli('install', '--dry-run')).stdout).toMatch(/-- eu-1.*trigger.*-- eu-2/is);
    await expectUntouched();
  });
});

describe('once installed', () => {
  beforeAll(() => deployment.ok('install'));

  test('installing again changes nothing', async () => {
    const before = await ranges();
    expect(await deployment.ok('install')).toMatchObject({
      cells: [{ changed: 0 }, { changed: 0 }],
      warnings: [],
    });
    expect(await ranges()).toEqual(before);
  });

  test.each([
    ['small', 5000],
    ['modern', 0],
    ['one', 7000],
    ['two', 7000],
  ])('cells draw ids for %s far apart, and above %d', async (table, stored) => {
    const ids = await Promise.all(CELLS.map((cell) => nextId(deployment.urls[cell], table)));
    expect(Math.min(...ids)).toBeGreaterThan(stored);
    expect(Math.abs(ids[0]! - ids[1]!)).toBeGreaterThan(1e8);
  });

  test('adopt can be repeated, and follows links between tenants as they come and go', async () => {
    const id = await addOrganization(deployment);
    const other = await addOrganization(deployment, { adopt: false });
    const isolated = async () =>
      (await deployment.sql('control', 'select isolated from control.organizations where id = $1', [id]))[0]!
        .isolated;
    await deployment.sql(
      'eu-1',
      `insert into issues (organization_id, project_id, title) select $1, id, 'link' from projects where organization_id = $2`,
      [id, other],
    );
    expect(await deployment.ok('adopt', '--cell', 'eu-1')).toMatchObject({
      adopted: 1,
      alreadyKnown: 1,
      notIsolated: expect.arrayContaining([id]),
    });
    expect(await isolated()).toBe(false);

    await deployment.sql('eu-1', `delete from issues where title = 'link'`);
    expect(await deployment.ok('adopt', '--cell', 'eu-1')).toMatchObject({ adopted: 0, notIsolated: [] });
    expect(await isolated()).toBe(true);
  });

  test('a short range is extended and a new cell gets its own, with no overlap and below 2^53', async () => {
    const [short] = await deployment.sql(
      'eu-1',
      `select setval('small_id_seq', seqmax - 5) from pg_sequence where seqrelid = 'small_id_seq'::regclass`,
    );
    const third = await createDatabase('eu-2');
    await query(third, schema);
    deployment.configure(withCell('eu-3', third));

    expect((await deployment.ok('install')).warnings).toEqual([
      expect.stringContaining('public.small.id was running short in cell eu-1'),
    ]);
    expect(await nextId(deployment.urls['eu-1'], 'small')).toBeGreaterThan(Number(short!.setval) + 5);
    expect(await nextId(third, 'modern')).toBeGreaterThan(2e12);
    const faults = `select * from control.id_ranges a where last >= 2 ^ 53 or exists (
      select from control.id_ranges b where b.sequence = a.sequence and b.first > a.first and b.first <= a.last)`;
    expect(await deployment.sql('control', faults)).toEqual([]);
  });
});
