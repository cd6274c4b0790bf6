// The usual write skips most of the fence. These are the ways in which it could skip too much.
import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';

const deployment = useDeployment(forge);
const startFreeze = (id) => deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'incident' });
const freeze = async (id) => deployment.reach(await startFreeze(id), 'done');
const rename = (id) => `update organizations set name = 'renamed' where id = ${id}`;

/** Two new organizations that share a bit of the gated classes. */
async function classmates(from) {
  const rows = await deployment.sql(
    'eu-1',
    `insert into organizations select n, 'classmate' from generate_series(${from}, ${from + 999}) n
     where cellwright.class_of(n::text) = cellwright.class_of('${from}') limit 2 returning id::text`,
  );
  const ids = rows.map(({ id }) => id);
  await deployment.ok('adopt', '--cell', 'eu-1', ...ids);
  return ids;
}

test.each([
  ['read committed', 1000],
  ['repeatable read', 2000],
])("a frozen organization's classmate writes in %s, and holds its own freeze", async (level, from) => {
  const [frozen, free] = await classmates(from);
  await freeze(frozen);
  const open = await deployment.connect('eu-1');
  await open.query(`begin isolation level ${level}; ${rename(free)}`);

  const operation = await startFreeze(free);
  await deployment.reach(operation, ({ blockers }) => blockers[0]?.kind === 'transaction');
  await expect(open.query(rename(frozen))).rejects.toMatchObject({ code: 'CW001' });
  await open.query('rollback');
  await deployment.reach(operation, 'done');
});

test('an old snapshot cannot make its first write past a gate that it does not see', async () => {
  const id = await addOrganization(deployment);
  const old = await deployment.connect('eu-1');
  await old.query('begin isolation level repeatable read; select from projects');
  await freeze(id);
  await expect(old.query(rename(id))).rejects.toMatchObject({ code: 'CW001' });
  await old.query('rollback');
});

test('a cell that was restored without its sequences still refuses a frozen organization', async () => {
  const [frozen, free] = [await addOrganization(deployment), await addOrganization(deployment)];
  await freeze(frozen);
  const addNote = (id) =>
    `insert into notes (issue_id, body) select id, 'x' from issues where organization_id = ${id}`;
  const unset = (write) =>
    deployment.sql('eu-1', `begin; alter sequence cellwright.gated_classes restart; ${write} returning id`);

  for (const write of [rename, addNote]) {
    await expect(unset(write(frozen))).rejects.toMatchObject({ code: 'CW001' });
    expect(await unset(write(free))).not.toEqual([]);
  }
});

test("nothing on the writer's search path is run with the fence's rights", async () => {
  const [frozen, free] = await classmates(3000);
  const other = await addOrganization(deployment);
  await freeze(frozen);
  const fails = `language plpgsql as $$ begin raise 'shadow'; end $$`;
  await deployment.sql(
    'eu-1',
    `create schema shadow;
     create domain shadow.text as boolean;
     create function shadow.current_setting(text, boolean) returns text ${fails};
     create function shadow.pg_sequence_last_value(regclass) returns bigint ${fails};
     create function shadow.same(text, text) returns boolean ${fails};
     create function shadow.same(bigint, bigint) returns boolean ${fails};
     create operator shadow.= (function = shadow.same, leftarg = text, rightarg = text);
     create operator shadow.= (function = shadow.same, leftarg = bigint, rightarg = bigint)`,
  );
  const app = await deployment.connect('eu-1');
  await app.query('set search_path = shadow, pg_catalog, public');
  for (const level of ['read committed', 'repeatable read']) {
    await app.query(`set default_transaction_isolation = '${level}'`);
    for (const id of [free, other]) expect((await app.query(rename(id))).rowCount).toBe(1);
    await app.query(
      `insert into notes (issue_id, body) select id, 'x' from issues where organization_id = ${other}`,
    );
    await expect(app.query(rename(frozen))).rejects.toMatchObject({ code: 'CW001' });
  }
});

test('a key that is renamed, retyped or dropped breaks no write, and opens no gate', async () => {
  const [frozen, free] = [await addOrganization(deployment), await addOrganization(deployment)];
  await freeze(frozen);
  // One session throughout, since it has cached plans for the old names and types.
  const app = await deployment.connect('eu-1');
  const write = (id) =>
    app.query(`update projects set name = 'new' where id = $1`, [projects.find((it) => it.owner === id)!.id]);
  const projects = await deployment.sql('eu-1', 'select id, organization_id::text as owner from projects');

  for (const migration of [
    'select',
    'alter table projects rename organization_id to tenant_id',
    'alter table projects rename tenant_id to organization_id',
    'alter table projects alter organization_id type integer',
  ]) {
    await deployment.sql('eu-1', migration);
    expect((await write(free)).rowCount).toBe(1);
    await expect(write(frozen)).rejects.toMatchObject({ code: 'CW001' });
  }
  await deployment.sql('eu-1', 'alter table projects drop organization_id');
  expect((await write(free)).rowCount).toBe(1);
});
