// The shortcuts that a move and its dry run take must never hide a row.
import { addOrganization, forge } from '../support/forge';
import { PAST_THE_FENCE, useScene } from './scene';

const scene = useScene(4, {
  schema: `${forge.schema} create table people (id bigint primary key, email text unique);
    alter table projects add lead_id bigint references people;`,
  tenancy: `${forge.tenancy}  public.people: shared\n`,
  config: { copy: { rangeRows: 10, streams: 1 } },
});
const { deployment } = scene;

const ownNotes = (id) => `notes n join issues i on i.id = issue_id where organization_id = ${id}`;
const dropReactions = (id) =>
  deployment.sql('eu-1', `delete from reactions where note_id in (select n.id from ${ownNotes(id)})`);

test('a table that was empty when the copy was planned is copied once it has rows', async () => {
  const id = scene.take();
  await dropReactions(id);
  const hold = await scene.holdCopy(id);
  const move = await deployment.startMove(id, { autoApprove: true });
  await hold.untilBlocking();

  await deployment.sql('eu-1', `insert into reactions select n.id, 'late' from ${ownNotes(id)}`);
  // The retry's first round drops their log entries, since the table is not copied yet. Only the copy can bring them.
  await deployment.sql(
    'eu-2',
    `select pg_terminate_backend(pid) from pg_stat_activity where ${hold.pid} = any (pg_blocking_pids(pid))`,
  );
  await hold.release();

  await scene.expectMoved(move);
  expect(await scene.rows('eu-2', id)).toContainEqual(expect.stringContaining('late'));
});

test('a row that only the copy has fails the verification, though its table is empty on the source', async () => {
  const id = scene.take();
  await dropReactions(id);
  const rows = await scene.rows('eu-1', id);
  const move = await scene.awaitingApproval(id);

  await deployment.sql(
    'eu-2',
    `${PAST_THE_FENCE} insert into reactions select min(n.id), 'stray' from ${ownNotes(id)}`,
  );
  await scene.decide(move, 'approve');

  expect(await deployment.ended(move)).toMatchObject({
    status: 'failed',
    error: { code: 'verification_failed' },
  });
  await scene.expectUnmoved(id, rows);
});

test("ids that interleave with the destination's pass preflight, and a single one in common does not", async () => {
  const [id, resident] = [scene.take(), await addOrganization(deployment, { cell: 'eu-2' })];
  const addProjects = (cell, owner, ids) =>
    deployment.sql(
      cell,
      `insert into projects (id, organization_id, name) select ${ids}, ${owner}, 'imported'`,
    );
  const rehearse = async () => deployment.ended(await deployment.startMove(id, { dryRun: true }));
  // More than are compared at once.
  await addProjects('eu-1', id, 'generate_series(-120000, -2, 2)');
  await addProjects('eu-2', resident, 'generate_series(-119999, -1, 200)');

  expect(await rehearse()).toMatchObject({ status: 'done' });

  await addProjects('eu-2', resident, '-4');
  expect((await rehearse()).error.message).toContain('the destination already uses (public.projects_pkey)');
});

test('a dry run brings no shared row, and foresees one that would not fit', async () => {
  const id = scene.take();
  const rehearse = async () => deployment.ended(await deployment.startMove(id, { dryRun: true }));
  await deployment.sql(
    'eu-1',
    `insert into people values (1, 'lead@example.com'); update projects set lead_id = 1 where organization_id = ${id}`,
  );

  expect(await rehearse()).toMatchObject({ status: 'done' });
  expect(await deployment.sql('eu-2', 'select from people')).toEqual([]);

  await deployment.sql('eu-2', `insert into people values (2, 'lead@example.com')`);
  expect((await rehearse()).error.message).toContain('people_email_key');
});
