import { FlowProducer } from 'bullmq';
import { blockedBy, useScene, WEEK_MS } from '../move/scene';
import { servers, until } from '../support/servers';
import { addBuild, gitlab } from './gitlab';

const scene = useScene(8, gitlab);
const { deployment } = scene;
const migrations = async (cell) =>
  (
    await deployment.sql(
      cell,
      'select job_class_name, status, max_value from batched_background_migrations order by 1',
    )
  ).map((row) => Object.values(row).join(' '));
const addMigrations = (cell, values) =>
  deployment.sql(
    cell,
    `insert into batched_background_migrations (job_class_name, status, max_value) values ${values}`,
  );

afterEach(() =>
  Promise.all(
    (['eu-1', 'eu-2'] as const).map((cell) =>
      deployment.sql(cell, 'delete from batched_background_migrations'),
    ),
  ),
);

async function heldInDrain() {
  const id = scene.take();
  const job = await scene.enqueue(id);
  const move = await deployment.reach(
    await deployment.startMove(id, { autoApprove: true }),
    blockedBy('queued'),
  );
  return { move, job };
}

test('overlapping moves resume migrations only when both have ended, and only those they paused', async () => {
  await addMigrations('eu-1', `('Active', 1, 100), ('Held', 0, 100)`);
  const [first, second] = await Promise.all([heldInDrain(), heldInDrain()]);
  expect(await migrations('eu-1')).toEqual(['Active 0 100', 'Held 0 100']);

  await scene.decide(first.move, 'abort');
  await deployment.ended(first.move);
  expect(await migrations('eu-1')).toEqual(['Active 0 100', 'Held 0 100']);

  await second.job.remove();
  await scene.expectMoved(second.move);
  expect(await migrations('eu-1')).toEqual(['Active 1 100', 'Held 0 100']);
  expect(await migrations('eu-2')).toEqual(['Active 1 100', 'Held 0 100']);
});

test('a migration that the destination has finished starts over there, to cover the moved rows', async () => {
  await addMigrations('eu-1', `('Backfill', 1, 900), ('Done', 3, 900)`);
  await addMigrations('eu-2', `('Backfill', 3, 100), ('Done', 3, 100)`);
  await deployment.sql(
    'eu-2',
    'insert into batched_background_migration_jobs (batched_background_migration_id, status) select id, 3 from batched_background_migrations',
  );

  await scene.expectMoved(await deployment.move(scene.take()));
  expect(await migrations('eu-2')).toEqual(['Backfill 1 900', 'Done 3 100']);
  expect(await deployment.sql('eu-2', 'select from batched_background_migration_jobs')).toHaveLength(1);
});

test("a hold cancels the organization's CI and nobody else's, and pauses no migration", async () => {
  const [id, other] = [scene.take(), scene.take()];
  await addMigrations('eu-1', `('Active', 1, 100)`);
  for (const [owner, status] of [
    [id, 'running'],
    [id, 'success'],
    [other, 'running'],
  ])
    await deployment.sql('eu-1', addBuild(owner!, status!));
  expect(await deployment.cli('readiness', id)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('1 ci'),
  });

  await deployment.ok('freeze', id, '--reason', 'billing');
  const builds = await deployment.sql('eu-1', 'select status from p_ci_builds order by id');
  expect(builds.map(({ status }) => status)).toEqual(['canceled', 'success', 'running']);
  expect(await migrations('eu-1')).toEqual(['Active 1 100']);
  expect(deployment.log).toContain('CI job canceled');
});

test('a job that appears between the two readings restarts the count', async () => {
  const { move, job } = await heldInDrain();
  // A reading looks at the queues and the batches together. With those locked, its clean look at the queues grows old.
  await deployment.reach(move, 'escalated');
  const lock = await scene.begin('eu-1', 'lock batched_background_migration_jobs');
  await lock.untilBlocking();
  await job.remove();
  const second = await deployment.connect('eu-1');
  const relocked = second.query('begin; lock batched_background_migration_jobs');
  await until(
    async () =>
      (
        await deployment.sql(
          'eu-1',
          `select from pg_locks where not granted and mode = 'AccessExclusiveLock'`,
        )
      ).length,
  );
  await lock.release(); // Ends the reading that still saw the job.
  await relocked;
  await until(
    async () =>
      (await deployment.sql('eu-1', `select from pg_locks where not granted and mode = 'AccessShareLock'`))
        .length,
  );
  await scene.queueOf('eu-1', move.organizationId).getJobCounts(); // A round trip behind the reading's own.
  const late = await scene.enqueue(move.organizationId);
  await second.query('rollback');

  await deployment.reach(move, ({ blockers }) => blockers[0]?.id === late.id);
  await late.remove();
  await scene.expectMoved(move);
});

test('after a kill, a flow and a scheduler are on the destination as they were', async () => {
  const id = scene.take();
  const data = { meta: { organizationId: id }, note: 'unchanged' };
  const [source, destination] = [scene.queueOf('eu-1', id), scene.queueOf('eu-2', id)];
  const flows = new FlowProducer({ connection: { url: servers.valkey['eu-1'] }, prefix: deployment.prefix });
  const step = { queueName: source.name, data };
  await flows.add({
    ...step,
    name: 'parent',
    children: [{ ...step, name: 'child', opts: { delay: WEEK_MS } }],
  });
  await flows.close();
  await source.upsertJobScheduler('digest', { pattern: '0 0 29 2 *' }, { data });
  const look = async (queue) => ({
    schedulers: await queue.getJobSchedulers(),
    delayed: (await queue.getDelayed()).map((job) => [job.name, job.data, job.timestamp + job.delay]).sort(),
    parents: (await queue.getWaitingChildren()).map((job) => [job.name, job.data]),
  });
  const before = await look(source);

  const move = await deployment.reach(await deployment.startMove(id, { autoApprove: true }), 'escalated');
  expect(await scene.organization(id)).toMatchObject({ state: 'active' });
  await scene.decide(move, 'kill');
  await scene.expectMoved(move);
  expect(await look(destination)).toEqual(before);
  expect(await look(source)).toEqual({ schedulers: [], delayed: [], parents: [] });
});
