import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { dirname, join } from 'node:path';
import { findPrograms } from '../../cli/stack/programs';
import { refusalFor } from '../../domain/refusal';
import { useScene } from '../move/scene';
import { forge } from '../support/forge';

const backfill = `backfill_${randomBytes(6).toString('hex')}`;
const scene = useScene(9, {
  schema: `${forge.schema}
    create table people (id bigserial primary key, organization_id bigint not null, name text, seen_at timestamptz);
    create table sessions (id bigserial primary key, person_id bigint not null references people);
    create table events (organization_id bigint not null, day int not null) partition by range (day);
    create table events_early partition of events for values from (0) to (10);
    create role ${backfill}; grant all on all tables in schema public to ${backfill};`,
  tenancy: `${forge.tenancy}
  public.people: { key: organization_id, signIn: { update: [seen_at] } }
  public.sessions: { via: { column: person_id, table: public.people }, signIn: { insert: true, delete: true } }
  public.events: { key: organization_id }`,
  config: { maintenanceRoles: [backfill] },
});
const { deployment } = scene;
const attempt = (sql) =>
  deployment.sql('eu-1', sql).then(
    () => 'written',
    (error) => error.code,
  );
const freeze = (id, reason = 'incident') => deployment.post(`/v1/organizations/${id}/freeze`, { reason });

async function frozen(reason = 'incident') {
  const id = scene.take();
  await deployment.sql(
    'eu-1',
    `insert into people values (${id}, ${id}, 'someone'); insert into events values (${id}, 1)`,
  );
  await deployment.reach(await freeze(id, reason), 'done');
  return id;
}

test('a hold lets through the declared sign-in writes, and nothing beside them', async () => {
  const id = await frozen('legal');
  expect(await attempt(`insert into sessions (person_id) values (${id})`)).toBe('written');
  expect(await attempt(`update people set seen_at = now() where id = ${id}`)).toBe('written');
  expect(await attempt(`update sessions set id = id + 1000 where person_id = ${id}`)).toBe('CW001');
  expect(await attempt(`delete from sessions where person_id = ${id}`)).toBe('written');
  expect(await attempt(`update people set seen_at = now(), name = 'other' where id = ${id}`)).toBe('CW001');
  expect(await attempt(`insert into people values (${id} + 1000, ${id})`)).toBe('CW001');
  expect(await attempt(`delete from people where id = ${id}`)).toBe('CW001');
});

test('exempt writes reach the destination of a move, and never the copy that it leaves', async () => {
  const id = await frozen();
  const exempt = [
    `insert into sessions (person_id) values (${id})`,
    `set role ${backfill}; update issues set title = 'backfilled' where organization_id = ${id}`,
  ];
  const move = await scene.awaitingApproval(id, { carryHolds: true });
  for (const sql of exempt) expect(await attempt(sql)).toBe('written');
  await scene.decide(move, 'approve');
  await deployment.reach(move, 'done');

  expect(await deployment.sql('eu-2', `select from sessions where person_id = ${id}`)).toHaveLength(1);
  expect((await scene.rows('eu-2', id)).join()).toContain('backfilled');
  for (const sql of exempt) expect(await attempt(sql)).toBe('CW001');
});

test('psql cannot get round the fence by COPY, MERGE or a partition', async () => {
  const id = await frozen();
  const program = join(dirname((await findPrograms()).postgres), 'psql');
  const psql =
    (sql, input = '') =>
    () =>
      execFileSync(program, ['-X', '-v', 'VERBOSITY=verbose', '-c', sql, deployment.urls['eu-1']], {
        input,
        stdio: 'pipe',
      });
  expect(psql('copy events from stdin', `${id}\t2\n`)).toThrow('CW001');
  expect(
    psql(`merge into people using (select ${id} as id) s on people.id = s.id when matched then delete`),
  ).toThrow('CW001');
  expect(psql(`insert into people values (${id}, 0) on conflict (id) do update set name = 'taken'`)).toThrow(
    'CW001',
  );
  expect(psql(`insert into events_early values (${id}, 3)`)).toThrow('CW001');
  expect(psql('truncate events_early')).toThrow('CW001');
  expect(psql('truncate organizations cascade')).toThrow('CW001');
});

test.each([
  ['ENABLE TRIGGER ALL has undone ALWAYS', 'alter table issues enable trigger all'],
  ['a new partition can be truncated', 'create table events_late partition of events default'],
])('a freeze does not claim read_only while %s', async (_, migration) => {
  const id = scene.take();
  await deployment.sql('eu-1', migration);
  const operation = await freeze(id);
  await deployment.reach(operation, ({ blockers }) =>
    blockers[0]?.detail?.includes('run cellwright install'),
  );
  expect(await scene.organization(id)).toMatchObject({ state: 'read_only_initialization' });
  await deployment.ok('install');
  await deployment.reach(operation, 'done');
});

test("SQL and HTTP give the guard's answer, also in instance maintenance", async () => {
  const [held, moved] = [await frozen('billing'), scene.take()];
  await deployment.move(moved);
  const standings = {
    [held]: { state: 'read_only', reason: 'billing', residence: 'home' },
    [moved]: { state: 'active', reason: null, residence: 'away' },
    unadopted: { state: 'active', reason: null, residence: 'home' },
  } as const;

  for (const maintenance of [true, false]) {
    await deployment.ok('maintenance', maintenance ? 'on' : 'off');
    for (const [id, standing] of Object.entries(standings)) {
      for (const access of ['read', 'write', 'job', 'exempt'] as const) {
        const refusal = refusalFor({ ...standing, maintenance }, access);
        const [row] = await deployment.sql('eu-1', 'select * from cellwright.decide($1, $2)', [id, access]);
        expect(row).toMatchObject({ status: refusal?.status ?? null, read_only: maintenance || id === held });
        const answer = await deployment.get(`/v1/cells/eu-1/decision?organizationId=${id}&access=${access}`);
        expect(answer).toMatchObject({ allowed: !refusal, ...refusal });
      }
    }
  }
  await expect(deployment.sql('eu-1', `select cellwright.decide('1', 'wirte')`)).rejects.toThrow(
    'must be read',
  );
});

test("an organization's flag gates freezes and moves, and stays on while it is frozen", async () => {
  const id = scene.take();
  await deployment.ok('org', 'read-only-mode', id, 'off');
  await expect(freeze(id)).rejects.toThrow('Read-only mode is off');
  await expect(deployment.startMove(id)).rejects.toThrow('Read-only mode is off');

  await deployment.ok('org', 'read-only-mode', id, 'default');
  await deployment.reach(await freeze(id), 'done');
  expect((await deployment.cli('org', 'read-only-mode', id, 'off')).code).toBe(1);
});
