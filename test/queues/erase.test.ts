import type { FlowJob } from 'bullmq';
import { of, openCell, WEEK } from './cells';

async function dump({ redis, prefix }: ReturnType<typeof openCell>) {
  const keys = (await redis.keys(`${prefix}:*`)).sort();
  // Merely reading a hash can change the order in which DUMP writes its fields.
  const read = async (key: string) =>
    (await redis.type(key)) === 'hash' ? redis.hgetall(key) : redis.dumpBuffer(key);
  return Promise.all(keys.map(async (key) => [key, await read(key)]));
}

const node = (jobId: string, data: object, ...children: FlowJob[]): FlowJob => ({
  name: jobId,
  queueName: 'flow',
  data,
  opts: { jobId },
  children,
});

test('erases jobs in every state with their keys, after a dry run that changes nothing', async () => {
  const cell = openCell();
  const [queue, paused] = [cell.queue('mail'), cell.queue('paused')];
  await queue.add('job', of('1'), { jobId: 'gone-done' });
  await (await cell.start('mail')).moveToCompleted('result', 'token', false);
  await queue.add('job', of('1'), { jobId: 'gone-dead' });
  await (await cell.start('mail')).moveToFailed(new Error('no'), 'token');
  await (await queue.add('job', of(1), { jobId: 'gone-wait', deduplication: { id: 'gone' } })).log('a line');
  await queue.add('job', of('1'), { jobId: 'gone-later', delay: WEEK });
  await queue.add('job', of('1'), { jobId: 'gone-urgent', priority: 1 });
  await queue.upsertJobScheduler('gone-cron', { pattern: '0 0 1 1 *' }, { data: of('1') });
  await queue.upsertJobScheduler('theirs', { pattern: '0 0 1 1 *' }, { data: of('2') });
  await queue.add('nobody', {});
  await paused.pause();
  await paused.add('job', of('1'), { jobId: 'gone-paused' });
  await cell.flows().add(node('gone-root', of('1'), node('gone-middle', {}, node('gone-leaf', of('1')))));
  const before = await dump(cell);

  expect(await cell.store.erase('1', { dryRun: true })).toBe(11);
  expect(await dump(cell)).toEqual(before);
  expect(await cell.store.erase('1')).toBe(11);
  expect(await cell.store.erase('1')).toBe(0);

  expect(await cell.redis.keys(`${cell.prefix}:*gone*`)).toEqual([]);
  expect(await queue.getJobCounts()).toMatchObject({
    waiting: 1,
    delayed: 1,
    prioritized: 0,
    completed: 0,
    failed: 0,
  });
  expect(await queue.getJobSchedulers()).toMatchObject([{ key: 'theirs' }]);
  expect([await paused.count(), await cell.queue('flow').count()]).toEqual([0, 0]);
});

test('tells apart ids above 2^53, over many pages', async () => {
  const cell = openCell();
  const queue = cell.queue('mail');
  const jobs = await queue.addBulk(Array.from({ length: 600 }, () => ({ name: 'job', data: {} })));
  for (const { id } of jobs) {
    const data = `{"meta":{"organizationId":900719925474099${2 + (Number(id) % 2)}}}`;
    await cell.redis.hset(`${cell.prefix}:mail:${id}`, 'data', data);
  }
  expect(await cell.store.erase('9007199254740993')).toBe(300);
  expect((await queue.getWaiting()).map(({ id }) => Number(id) % 2)).toEqual(Array(300).fill(0));
});

test('leaves a running child, and the parent that says whose it is, until it ends', async () => {
  const cell = openCell();
  await cell.flows().add(node('root', of('1'), node('child', {})));
  const running = await cell.start('flow');
  expect(await cell.store.erase('1')).toBe(0);
  await running.moveToCompleted('', 'token', false);
  expect(await cell.store.erase('1')).toBe(2);
});

test("lets another organization's child finish without its parent", async () => {
  const cell = openCell();
  await cell.flows().add(node('root', of('1'), node('child', of('2'))));
  expect(await cell.store.erase('1')).toBe(1);
  await (await cell.start('flow')).moveToCompleted('', 'token', false);
  expect(await cell.queue('flow').getJobState('child')).toBe('completed');
  expect(await cell.redis.keys(`${cell.prefix}:flow:root*`)).toEqual([]);
});

test.each([of('2'), {}])('keeps and reports the jobs that a parent with data %j waits for', async (data) => {
  const cell = openCell();
  await cell.flows().add(node('root', data, node('middle', of('1'), node('leaf', of('1')))));
  await cell.queue('mail').add('job', of('1'));
  await expect(cell.store.erase('1')).rejects.toThrow('depend on 2 of its BullMQ jobs');
  expect(await cell.queue('mail').count()).toBe(0);
  for (const id of ['leaf', 'middle']) {
    const job = await cell.start('flow');
    expect(job.id).toBe(id);
    await job.moveToCompleted('', 'token', false);
  }
  expect(await cell.store.erase('1')).toBe(2);
  expect(await cell.queue('flow').getJobState('root')).toBe('waiting');
});
