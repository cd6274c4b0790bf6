import { WEEK_MS, useScene } from '../move/scene';
import { until } from '../support/servers';
import { addBuild, gitlab } from './gitlab';

const scene = useScene(32, gitlab);
const { deployment } = scene;
const sql = (text) => deployment.sql('eu-1', text);
const removable = (job) => ({ id: job.id, clear: () => job.remove() });

/** Each sets up one blocker, and returns the id that must name it and the way to clear it. */
const OF_ONE_ORGANIZATION = {
  queued: async (id) => removable(await scene.enqueue(id)),
  scheduled: async (id) => removable(await scene.enqueue(id, { delay: WEEK_MS })),
  async retrying(id) {
    const job = await scene.enqueue(id, { attempts: 2, backoff: WEEK_MS });
    scene.work(id, () => Promise.reject(new Error('not now')));
    await until(() => job.isDelayed());
    return removable(job);
  },
  async running(id) {
    const job = await scene.enqueue(id);
    let finish;
    const finished = new Promise((resolve) => (finish = resolve));
    scene.work(id, () => finished);
    await until(() => job.isActive());
    return { id: job.id, clear: finish };
  },
  async cron(id) {
    const queue = scene.queueOf('eu-1', id);
    await queue.upsertJobScheduler(
      'digest',
      { pattern: '0 0 29 2 *' },
      { data: { meta: { organizationId: id } } },
    );
    return { id: expect.stringContaining('digest'), clear: () => queue.removeJobScheduler('digest') };
  },
  async ci(id) {
    const [build] = await sql(addBuild(id, 'canceling'));
    return {
      id: build!.id,
      clear: () =>
        sql(`delete from p_ci_builds where id = ${build!.id} and status = 'canceling'`).catch(() => {}),
    };
  },
  async transaction(id) {
    const open = await scene.openWrite(id);
    return { id: open.pid, clear: () => open.release().catch(() => {}) };
  },
};

const OF_THE_CELL = {
  unattributed: async (id) => removable(await scene.queueOf('eu-1', id).add('send', {})),
  async batch() {
    const [batch] =
      await sql(`with m as (insert into batched_background_migrations (status, job_class_name) values (3, 'Slow') returning id)
      insert into batched_background_migration_jobs (batched_background_migration_id, status) select id, 1 from m returning id`);
    return { id: batch!.id, clear: () => sql('delete from batched_background_migrations') };
  },
  async schemaMigration() {
    await deployment.sql('eu-2', `insert into schema_migrations values ('20270101')`);
    return { id: '20270101', clear: () => deployment.sql('eu-2', 'delete from schema_migrations') };
  },
};

function decisions(run, kind, arrange) {
  async function escalate() {
    const id = scene.take();
    const blocker = await arrange(id);
    const named = [expect.objectContaining({ kind, id: blocker.id })];
    expect(await deployment.get(`/v1/organizations/${id}/readiness`)).toMatchObject({
      ready: false,
      blockers: named,
    });
    const move = await deployment.reach(await deployment.startMove(id, { autoApprove: true }), 'escalated');
    expect(move.blockers).toEqual(named);
    return { id, move, clear: blocker.clear };
  }
  const audited = async (id) =>
    (await deployment.get(`/v1/organizations/${id}/audit-events`)).items.map(({ event }) => event);

  run(`${kind}: wait asks again, and the move goes on once it clears`, async () => {
    const { id, move, clear } = await escalate();
    await scene.decide(move, 'wait');
    await deployment.reach(move, 'escalated');
    await clear();
    await scene.expectMoved(move);
    expect(await audited(id)).toEqual(expect.arrayContaining(['move.escalated', 'move.wait']));
  });

  run(`${kind}: abort gives the organization back`, async () => {
    const { id, move, clear } = await escalate();
    await scene.decide(move, 'abort');
    await deployment.reach(move, 'aborted');
    await clear();
    expect(await scene.organization(id)).toMatchObject({ state: 'active', cell: 'eu-1' });
  });

  run(`${kind}: kill ${kind === 'schemaMigration' ? 'cannot waive it' : 'lets the move go on'}`, async () => {
    const { id, move, clear } = await escalate();
    await scene.decide(move, 'kill');
    await deployment.reach(move, kind === 'schemaMigration' ? 'escalated' : 'done');
    await clear();
    await scene.expectMoved(move);
    expect(await audited(id)).toContain('move.kill');
  });
}

for (const [kind, arrange] of Object.entries(OF_THE_CELL)) decisions(test, kind, arrange);
describe("beside the other tests' blockers", () => {
  for (const [kind, arrange] of Object.entries(OF_ONE_ORGANIZATION))
    decisions(test.concurrent, kind, arrange);
});
