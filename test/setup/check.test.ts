import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CELLS, useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf, tryWrite } from '../support/forge';
import { until } from '../support/servers';

const schema = `${forge.schema}
  create table events (organization_id bigint, year int) partition by range (year);
  create table events_old partition of events for values from (0) to (2000);
  create index on events (organization_id);`;
const tenancy = `${forge.tenancy}  public.events: { key: organization_id }\n`;
const deployment = useDeployment({ schema, tenancy }, 'prepare');
const writeMap = (text) => writeFileSync(join(deployment.directory, 'tenancy.yml'), text);
const everywhere = (sql) => Promise.all(CELLS.map((cell) => deployment.sql(cell, sql)));
const matching = (...patterns) => expect.arrayContaining(patterns.map((it) => expect.stringMatching(it)));

test('a dry run prints the id ranges', async () => {
  expect((await deployment.cli('install', '--dry-run')).stdout).toMatch(
    /alter sequence public.issues_id_seq minvalue/,
  );
});

test('two installs at once outwait a long transaction, and let other writes through', async () => {
  const id = await addOrganization(deployment, { adopt: false });
  const long = await deployment.connect('eu-1');
  await long.query(`begin; insert into projects (organization_id, name) values (${id}, 'slow')`);
  const installs = Promise.all([deployment.ok('install'), deployment.ok('install')]);
  await until(
    async () =>
      (
        await deployment.sql(
          'eu-1',
          `select from pg_locks where not granted and relation = 'projects'::regclass`,
        )
      ).length,
  );
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
  await long.query('commit');

  expect((await installs).map(({ cells }) => cells[0].changed).sort((a, b) => a - b)).toEqual([0, 6]);
  expect(await deployment.ok('check')).toEqual({ errors: [], warnings: [] });
});

test('a missing partition stops only the organization that needs it, and an install stops no move', async () => {
  await deployment.sql(
    'eu-1',
    'create table events_new partition of events for values from (2000) to (3000)',
  );
  await deployment.ok('install');
  await deployment.start('serve');
  const [old, young] = [await addOrganization(deployment), await addOrganization(deployment)];
  await deployment.sql('eu-1', `insert into events values (${old}, 1999), (${young}, 2001)`);

  expect((await deployment.ok('check')).warnings).toEqual(matching(/events_new is a partition only/));
  expect(JSON.stringify(await deployment.move(young))).toMatch(/preflight_failed.*fit no partition/);
  const move = await deployment.reach(await deployment.startMove(old), 'awaiting_approval');
  await deployment.ok('install');
  expect((await deployment.cli('uninstall')).stderr).toContain('is under way');
  expect(await deployment.ok('moves', 'approve', move.id)).toMatchObject({ status: 'done' });
  await deployment.ok('moves', 'purge', move.id);
  // It leaves no copy, and so must not hold up the uninstall below.
  await deployment.ok('move', old, '--to', 'eu-1', '--dry-run');
});

test('a renamed column and a dropped table need only the map changed', async () => {
  await everywhere('drop table events; alter table notes rename issue_id to parent_id');
  expect((await deployment.cli('install')).stderr).toMatch(/no table public.events;.*no column issue_id/s);
  writeMap(forge.tenancy.replace('issue_id', 'parent_id'));
  await deployment.ok('install');
  expect(await deployment.ok('check')).toEqual({ errors: [], warnings: [] });
  await everywhere('alter table notes rename parent_id to issue_id');
  writeMap(forge.tenancy);
  await deployment.ok('install');
});

test('check reports everything at once', async () => {
  await deployment.sql(
    'eu-2',
    `create table stray (); alter table issues disable trigger cellwright_fence; drop index notes_issue_id_idx;
     alter table projects add extra int, add constraint named check (name <> ''); alter sequence notes_id_seq no maxvalue;
     create rule quiet as on delete to notes do also notify gone; alter table notes enable always rule quiet;
     select setval('issues_id_seq', seqmax - 5) from pg_sequence where seqrelid = 'issues_id_seq'::regclass;
     insert into cellwright.migrations values ('9999-future.sql', 'later')`,
  );
  writeMap(`\uFEFF${forge.tenancy.replace('reference', 'refrence').replaceAll('\n', '\r\n')}`);
  const cells = deployment.config.cells as Record<string, object>;
  deployment.configure({
    provision: 'insert into nowhere values (:id)',
    cutover: { ci: [{ table: 'issues', cancelable: ['new'], canceled: 'off' }] },
    cells: {
      ...cells,
      'eu-1': { ...cells['eu-1'], replicas: [new URL('absent', deployment.urls['eu-1']).href] },
    },
  });

  const { code, stdout } = await deployment.cli('--json', 'check');

  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toEqual({
    errors: matching(
      /tenancy.yml: tables.public.plans: expected reference/,
      /stray is not in the map/,
      /issues lacks a current/,
      /extra exists only/,
      /notes_id_seq is not confined/,
      /rule, quiet/,
      /newer version/,
      /provision does not fit/,
      /cutover.ci does not fit/,
      /Cannot reach replica 1/,
    ),
    warnings: matching(/CONCURRENTLY ON public.notes \(issue_id\)/, /constraint named only/, /5 ids left/),
  });
  expect(stdout).not.toContain('undecided');
});

test("uninstall spares the application's views and rows, and can be repeated", async () => {
  const rows = await rowsOf(deployment, 'eu-1', '1');
  await deployment.sql('eu-2', 'create view asleep as select * from cellwright.inactive_organizations');
  expect((await deployment.cli('uninstall')).stderr).toMatch(/asleep uses the schema/);
  await deployment.sql('eu-2', 'drop view asleep');

  await deployment.ok('uninstall');

  expect(
    await everywhere(
      `select from pg_trigger where not tgisinternal union all select from pg_namespace where nspname = 'cellwright'`,
    ),
  ).toEqual([[], []]);
  expect(await rowsOf(deployment, 'eu-1', '1')).toEqual(rows);
  expect(await tryWrite(deployment, 'eu-1', '1')).toBe('written');
  expect(await deployment.ok('uninstall')).toMatchObject({ cells: [{ tables: 0 }, { tables: 0 }] });
});
