import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';

const deployment = useDeployment({
  schema: `${forge.schema}
    create table boards (id bigint, organization_id bigint, primary key (id, organization_id)) partition by list (organization_id);
    create table boards_of_first partition of boards for values in (1);
    create table boards_of_rest partition of boards default;
    create table cards (id bigint primary key, board_id bigint not null, title text);
    create table settings (name jsonb primary key, organization_id bigint not null, value text);`,
  tenancy: `${forge.tenancy}
  public.boards: { key: organization_id }
  public.cards: { via: { column: board_id, table: public.boards } }
  public.settings: { key: organization_id }`,
});

// First, while the cell has seen no other handover.
test('a parent that changes partition with its owner is a handover too', async () => {
  const [giver, mover] = [await addOrganization(deployment), await addOrganization(deployment)];
  await deployment.sql(
    'eu-1',
    `insert into boards values (1, ${giver}); insert into cards values (1, 1, 'old')`,
  );
  const open = await deployment.connect('eu-1');
  await open.query(`begin; update cards set title = 'late edit'`);
  await deployment.sql('eu-1', `update boards set organization_id = ${mover}`);

  const move = await deployment.startMove(mover, { autoApprove: true });
  await deployment.reach(move, ({ blockers }) => blockers[0]?.kind === 'transaction');
  await open.query('commit');
  await deployment.reach(move, 'done');
  expect(await deployment.sql('eu-2', 'select title from cards')).toEqual([{ title: 'late edit' }]);
});

test('a change to the row whose key is JSON null is carried over', async () => {
  const id = await addOrganization(deployment);
  const move = await deployment.reach(await deployment.startMove(id), 'awaiting_approval');
  await deployment.sql('eu-1', `insert into settings values ('null', ${id}, 'kept')`);
  await deployment.post(`/v1/moves/${move.id}/approve`);
  await deployment.reach(move, 'done');
  expect(await deployment.sql('eu-2', 'select value from settings')).toEqual([{ value: 'kept' }]);
});

/** Two organizations, and the statements that hand one's issue to the other and edit that issue's note. */
async function handover() {
  const [mover, giver] = [await addOrganization(deployment), await addOrganization(deployment)];
  const [issue] = await deployment.sql(
    'eu-1',
    `select id from issues where organization_id = ${giver} limit 1`,
  );
  return {
    mover,
    give: `update issues set organization_id = ${mover},
      project_id = (select min(id) from projects where organization_id = ${mover}) where id = ${issue!.id}`,
    edit: `update notes set body = 'late edit' where issue_id = ${issue!.id}`,
  };
}

test("a move waits for a write made under the row's former owner", async () => {
  const { mover, give, edit } = await handover();
  const open = await deployment.connect('eu-1');
  await open.query(`begin; ${edit}`);
  await deployment.sql('eu-1', give);

  const move = await deployment.startMove(mover, { autoApprove: true });
  await deployment.reach(move, ({ blockers }) => blockers[0]?.kind === 'transaction');
  await open.query('commit');
  await deployment.reach(move, 'done');
  expect((await rowsOf(deployment, 'eu-2', mover)).join()).toContain('late edit');
});

test('a snapshot that still shows the former owner cannot write a row that has moved', async () => {
  const { mover, give, edit } = await handover();
  const old = await deployment.connect('eu-1');
  await old.query('begin isolation level repeatable read; select from issues');
  await deployment.sql('eu-1', give);

  expect(await deployment.move(mover)).toMatchObject({ status: 'done' });
  await expect(old.query(edit)).rejects.toMatchObject({ code: '40001' });
});
