import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';

const deployment = useDeployment(forge);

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
