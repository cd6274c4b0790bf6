import { once } from 'node:events';
import { tryWrite } from '../support/forge';
import { until } from '../support/servers';
import { blockedBy, useScene, WEEK_MS } from './scene';

const scene = useScene(12, { config: { drain: { escalateAfter: '1500ms' } } });
const { deployment } = scene;

const workflowOf = async (move) => (await deployment.temporal()).workflow.getHandle(move.workflowId);
const jobsIn = (cell, id) => scene.queueOf(cell, id).getJobs(['waiting', 'delayed', 'active']);
const escalatedBy = (kind) => (move) => move.status === 'escalated' && blockedBy(kind)(move);

async function expectCarried(job) {
  const id = job.data.meta.organizationId;
  const carried = await jobsIn('eu-2', id);
  expect(carried.map(({ name, data }) => ({ name, data }))).toEqual([{ name: job.name, data: job.data }]);
  expect(await jobsIn('eu-1', id)).toHaveLength(0);
  return carried[0]!;
}

test.concurrent('drains the queue, and moves what its jobs wrote', async () => {
  const id = scene.take();
  for (let n = 0; n < 3; n++) await scene.enqueue(id);
  const move = await deployment.startMove(id, { autoApprove: true });
  await deployment.reach(move, blockedBy('queued'));
  expect(await scene.organization(id)).toMatchObject({ state: 'read_only_initialization' });

  scene.work(id, () => tryWrite(deployment, 'eu-1', id));

  await scene.expectMoved(move);
  expect((await scene.rows('eu-2', id)).filter((row) => row.includes('probe'))).toHaveLength(3);
  expect(await jobsIn('eu-2', id)).toHaveLength(0);
});

describe.each([
  ['the API', scene.decide],
  ['a Temporal signal', async (move, decision) => (await workflowOf(move)).signal(decision)],
])('a blocked drain, answered through %s', (_, answer) => {
  async function escalate() {
    const id = scene.take();
    const job = await scene.enqueue(id);
    const started = await deployment.startMove(id, { autoApprove: true });
    const move = await deployment.reach(started, escalatedBy('queued'));
    const workflow = await workflowOf(move);
    expect(await workflow.query('status')).toMatchObject({
      status: 'escalated',
      blockers: [{ kind: 'queued', worker: 'send', id: job.id, queue: job.queueName }],
      expects: ['wait', 'kill', 'abort'],
    });
    return { id, job, move };
  }

  test.concurrent('wait gives it more time, then asks again', async () => {
    const { id, job, move } = await escalate();
    await answer(move, 'wait');
    await deployment.reach(move, 'draining');
    await deployment.reach(move, 'escalated');
    scene.work(id, async () => {});

    await scene.expectMoved(move);
    expect(await job.getState()).toBe('completed');
  });

  test.concurrent('kill carries the job to the destination', async () => {
    const { job, move } = await escalate();
    await answer(move, 'kill');

    await scene.expectMoved(move);
    await expectCarried(job);
  });

  test.concurrent('abort leaves the job where it was', async () => {
    const { id, job, move } = await escalate();
    await answer(move, 'abort');

    expect(await deployment.ended(move)).toMatchObject({ status: 'aborted' });
    expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
    expect(await job.getState()).toBe('waiting');
  });
});

test.concurrent('a job due next week escalates before any freeze', async () => {
  const id = scene.take();
  const job = await scene.enqueue(id, { delay: WEEK_MS });
  const move = await deployment.startMove(id, { autoApprove: true });

  await deployment.reach(move, escalatedBy('scheduled'));
  expect(await scene.organization(id)).toMatchObject({ state: 'active', holds: [] });
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');

  await scene.decide(move, 'kill');
  await scene.expectMoved(move);
  await expectCarried(job);
});

test.concurrent('--carry-jobs takes a later job along, still delayed', async () => {
  const id = scene.take();
  const job = await scene.enqueue(id, { delay: WEEK_MS });

  await scene.expectMoved(await deployment.ok('move', id, '--to', 'eu-2', '--auto-approve', '--carry-jobs'));

  expect(await (await expectCarried(job)).getState()).toBe('delayed');
});

test.concurrent('a job that reaches the source after the flip is carried', async () => {
  const id = scene.take();
  await scene.expectMoved(await deployment.move(id));
  const job = await scene.enqueue(id);

  const destination = scene.queueOf('eu-2', id);
  await until(() => destination.count());
  await expectCarried(job);
});

test.concurrent(
  'a job that was cut off holds the purge of the source, and is carried once it stops',
  async () => {
    const id = scene.take();
    const job = await scene.enqueue(id, { attempts: 2, backoff: WEEK_MS });
    const stop = new AbortController();
    scene.work(id, () => once(stop.signal, 'abort').then(() => Promise.reject(new Error('fenced'))));
    const move = await deployment.reach(
      await deployment.startMove(id, { autoApprove: true }),
      escalatedBy('running'),
    );
    await scene.decide(move, 'kill');
    await scene.expectMoved(move);
    const refused = await deployment.cli('moves', 'purge', move.id);
    stop.abort();
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('from eu-1: running: send') });

    await until(() => job.isActive().then((active) => !active));
    await deployment.ok('moves', 'purge', move.id);
    await expectCarried(job);
  },
);

test.concurrent('kill rolls back a transaction that holds the freeze', async () => {
  const id = scene.take();
  const move = await scene.awaitingApproval(id);
  const write = await scene.openWrite(id);
  await scene.decide(move, 'approve');
  expect(await deployment.reach(move, escalatedBy('transaction'))).toMatchObject({
    blockers: [{ id: write.pid }],
  });

  await scene.decide(move, 'kill');

  await scene.expectMoved(move);
  await expect(write.client.query('commit')).rejects.toThrow(/connection/i);
});
