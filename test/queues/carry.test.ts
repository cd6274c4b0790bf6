import { until } from '../support/servers';
import { carry, exported, of, openCell, WEEK } from './cells';

const twoCells = () => [openCell('eu-1'), openCell('eu-2')] as const;

test('keeps payload bytes, options, priority, attempts, logs and due times', async () => {
  const [from, to] = twoCells();
  const queue = from.queue('mail');
  await queue.add('retry', of('1'), { jobId: 'retry', attempts: 3, backoff: WEEK });
  await (await from.start('mail')).moveToFailed(new Error('no'), 'token');
  await queue.add('later', of('1'), { jobId: 'later', delay: WEEK });
  await queue.add('urgent', of('1'), { jobId: 'urgent', priority: 2_000_000 });
  await (await queue.add('odd', of('1'), { jobId: 'odd' })).log('a line');
  const odd = '{"meta": {"organizationId":1}, "n":9007199254740993, "s":"é😀\\u0000\\ud800/", "l":[]}';
  await from.redis.hset(`${from.prefix}:mail:odd`, 'data', odd);
  await queue.add('neighbour', of('2'));
  const ids = ['retry', 'later', 'urgent', 'odd'];
  const dump = async ({ redis, prefix }: typeof from) => ({
    hashes: await Promise.all(ids.map((id) => redis.hgetall(`${prefix}:mail:${id}`))),
    delayed: await redis.zrange(`${prefix}:mail:delayed`, 0, '-1', 'WITHSCORES'),
    prioritized: await redis.zrange(`${prefix}:mail:prioritized`, 0, '-1', 'WITHSCORES'),
    logs: await redis.lrange(`${prefix}:mail:odd:logs`, 0, -1),
  });
  const before = await dump(from);

  await carry(from.store, to.store);

  expect(await dump(to)).toMatchObject(before);
  expect((await to.store.watch('1').read()).counts).toEqual({ queued: 2, scheduled: 1, retrying: 1 });
  expect(await dump(from)).toEqual({ hashes: [{}, {}, {}, {}], delayed: [], prioritized: [], logs: [] });
  expect(await queue.getWaiting()).toMatchObject([{ name: 'neighbour' }]);
});

test('exports only the kinds asked for, under the same keys each time', async () => {
  const cell = openCell();
  await cell.queue('mail').add('now', of('1'));
  await cell.queue('mail').add('later', of('1'), { delay: WEEK });
  const jobs = await exported(cell.store, '1', ['scheduled']);
  expect(jobs).toMatchObject([{ queue: 'mail', worker: 'later', id: '2' }]);
  expect(await exported(cell.store, '1', ['scheduled'])).toEqual(jobs);
});

test("runs carried jobs in order, and leaves the destination's jobs with the same ids alone", async () => {
  const [from, to] = twoCells();
  await to.queue('mail').add('theirs', of('2'), { jobId: 'custom' });
  await from.queue('mail').add('first', of('1'), { jobId: 'custom', timestamp: 1 });
  await from.queue('mail').add('second', of('1'));
  await from.queue('mail').add('third', of('1'));
  await carry(from.store, to.store);
  await to.queue('mail').add('theirs too', of('2'));
  const ran: string[] = [];
  to.work('mail', async ({ name }) => ran.push(name));
  await until(() => ran.length === 5);
  expect(ran).toEqual(['theirs', 'first', 'second', 'third', 'theirs too']);
});

test('repeats add nothing, even after the job has run and been removed', async () => {
  const [from, to] = twoCells();
  await from.queue('mail').add('once', of('1'), { removeOnComplete: true });
  const [job] = await carry(from.store, to.store);
  await Promise.all([to.store.enqueue(job!), to.store.enqueue(job!)]);
  await (await to.start('mail')).moveToCompleted('', 'token', false);
  expect(await from.store.remove(job!)).toBe(true);
  await to.store.enqueue(job!);
  expect((await to.store.watch('1').read()).counts).toEqual({});
});

test('a repeat adds nothing while the job waits, even if the markers are gone', async () => {
  const [from, to] = twoCells();
  await from.queue('mail').add('once', of('1'));
  const [job] = await carry(from.store, to.store);
  expect(await to.redis.del(await to.redis.keys(`${to.prefix}::*`))).toBe(1);
  await to.store.enqueue(job!);
  expect(await to.queue('mail').getWaitingCount()).toBe(1);
});

test('a job can return, leave again and come back, whatever is repeated late', async () => {
  const [home, away] = twoCells();
  await home.queue('mail').add('traveller', of('1'), { delay: WEEK });
  const [aborted] = await carry(home.store, home.store);
  expect(await home.store.remove(aborted!)).toBe(true);
  expect(await home.queue('mail').getDelayed()).toMatchObject([{ id: '1' }]);

  const [left] = await carry(home.store, away.store);
  await carry(away.store, home.store);
  await home.store.remove(left!);
  await away.store.enqueue(left!);
  expect((await home.store.watch('1').read()).counts).toEqual({ scheduled: 1 });
  expect((await away.store.watch('1').read()).counts).toEqual({});
});

test('does not remove a job that has started, finished or changed', async () => {
  const cell = openCell();
  const queue = cell.queue('mail');
  await queue.add('finishes', of('1'), { removeOnComplete: true });
  await queue.add('starts', of('1'));
  const changing = await queue.add('changes', of('1'));
  const jobs = await exported(cell.store);
  await (await cell.start('mail')).moveToCompleted('', 'token', false);
  await cell.start('mail');
  await changing.updateData(of('1', { more: true }));
  expect(await Promise.all(jobs.map((job) => cell.store.remove(job)))).toEqual([false, false, false]);

  await changing.updateData(of('1'));
  expect(await cell.store.remove(jobs[2]!)).toBe(false);
  expect(await carry(cell.store, cell.store)).toMatchObject([{ worker: 'changes' }]);
});

test('every job runs exactly once while a worker races the removal', async () => {
  const [from, to] = twoCells();
  await from
    .queue('mail')
    .addBulk(Array.from({ length: 200 }, (_, n) => ({ name: 'n', data: of('1', { n }) })));
  const jobs = await exported(from.store);
  const ran: number[] = [];
  for (const cell of [from, to])
    await cell.work('mail', async ({ data }) => ran.push(data.n)).waitUntilReady();
  for (const job of jobs) if (await from.store.remove(job)) await to.store.enqueue(job);
  for (const { store } of [from, to]) {
    await until(async () => (await store.watch('1').read()).blockers.length === 0);
  }
  expect(ran.sort((a, b) => a - b)).toEqual([...Array(200).keys()]);
});

test('a job takes its deduplication id along, and waits in a paused queue', async () => {
  const [from, to] = twoCells();
  const options = { deduplication: { id: 'sync' } };
  await from.queue('mail').add('sync', of('1'), options);
  await to.queue('mail').pause();
  await carry(from.store, to.store);
  await to.queue('mail').add('duplicate', of('1'), options);
  expect(await from.queue('mail').getDeduplicationJobId('sync')).toBeNull();
  expect(await to.start('mail')).toBeUndefined();
  await to.queue('mail').resume();
  expect(await to.queue('mail').getWaiting()).toMatchObject([{ name: 'sync' }]);
});

test("a duplicate kept for afterwards goes along, and takes no neighbour's id", async () => {
  const [from, to] = twoCells();
  const options = { attempts: 2, deduplication: { id: 'sync', keepLastIfActive: true } };
  await from.queue('mail').add('first', of('1'), options);
  const first = await from.start('mail');
  await from.queue('mail').add('last', of('1'), options);
  await first.moveToFailed(new Error('no'), 'token');
  await to
    .queue('mail')
    .addBulk([1, 2].map(() => ({ name: 'theirs', data: of('2'), opts: { delay: WEEK } })));

  await carry(from.store, to.store);

  const ran: string[] = [];
  to.work('mail', async ({ name }) => ran.push(name));
  await until(() => ran.length === 2);
  expect(ran).toEqual(['first', 'last']);
  expect(await to.queue('mail').getDelayed()).toMatchObject([{ name: 'theirs' }, { name: 'theirs' }]);
  expect(await from.redis.keys(`${from.prefix}:mail:d[en]:*`)).toEqual([]);
});

describe('a flow', () => {
  const node = (name: string, queueName: string, jobId: string, data: object = of('1')) => ({
    name,
    queueName,
    data,
    opts: { jobId },
  });

  test('stays while a member runs, then moves whole with the results so far', async () => {
    const [from, to] = twoCells();
    const middle = { ...node('middle', 'parts', 'b'), children: [node('leaf', 'leaves', 'c', {})] };
    await from
      .flows()
      .add({ ...node('root', 'roots', 'r'), children: [node('early', 'parts', 'a'), middle] });
    await from.queue('parts').add('added', of('1'), { parent: { id: 'r', queue: `${from.prefix}:roots` } });
    await to.queue('parts').add('theirs', of('2'), { jobId: 'b', delay: WEEK });
    const early = await from.start('parts');
    expect(await exported(from.store)).toEqual([]);
    await early.moveToCompleted('early', 'token', false);

    expect(await carry(from.store, to.store)).toMatchObject([{ worker: 'root' }]);

    expect((await from.store.watch('1').read()).counts).toEqual({});
    for (const queue of ['roots', 'parts', 'leaves']) {
      to.work(queue, async (job) =>
        [job.name, ...Object.values(await job.getChildrenValues<string>())].sort().join(),
      );
    }
    const roots = to.queue('roots');
    const result = await until(async () => (await roots.getJob('r'))?.returnvalue);
    expect(result).toBe('added,early,leaf,middle,root');
    expect(await to.queue('parts').getDelayed()).toMatchObject([{ name: 'theirs' }]);
  });

  test('takes along a failed child that its parent waits for', async () => {
    const [from, to] = twoCells();
    await from.flows().add({ ...node('root', 'mail', 'r'), children: [node('child', 'mail', 'c')] });
    await (await from.start('mail')).moveToFailed(new Error('no'), 'token');
    await carry(from.store, to.store);
    await to.queue('mail').retryJobs();
    await (await to.start('mail')).moveToCompleted('', 'token', false);
    expect((await to.start('mail')).name).toBe('root');
  });

  test("stays if it includes another organization's job", async () => {
    const cell = openCell();
    await cell.flows().add({ ...node('root', 'mail', 'r'), children: [node('child', 'mail', 'c', of('2'))] });
    expect(await exported(cell.store)).toEqual([]);
  });
});

describe('a scheduler', () => {
  const yearly = { pattern: '0 0 1 1 *', tz: 'Europe/Paris' };

  test('moves with its next job', async () => {
    const [from, to] = twoCells();
    await from.queue('mail').upsertJobScheduler('digest', yearly, { data: of('1'), opts: { attempts: 4 } });
    const before = await from.queue('mail').getJobSchedulers();
    expect(await carry(from.store, to.store)).toHaveLength(1);
    expect(await to.queue('mail').getJobSchedulers()).toEqual(before);
    expect(await to.queue('mail').getDelayedCount()).toBe(1);
    expect(await from.queue('mail').getJobSchedulers()).toEqual([]);
    expect(await from.queue('mail').getDelayedCount()).toBe(0);
  });

  test("keeps firing beside another organization's of the same name", async () => {
    const [from, to] = twoCells();
    await from.queue('mail').upsertJobScheduler('digest', { every: 50 }, { data: of('1') });
    await to.queue('mail').upsertJobScheduler('digest', yearly, { data: of('2') });
    await carry(from.store, to.store);
    let runs = 0;
    to.work('mail', async () => ++runs);
    await until(() => runs >= 3);
    expect(await to.queue('mail').getJobScheduler('digest')).toMatchObject({ template: { data: of('2') } });
  });

  test('gives way to the one that the organization has set up on the destination', async () => {
    const [from, to] = twoCells();
    await from.queue('mail').upsertJobScheduler('digest', { every: WEEK }, { data: of('1') });
    await to.queue('mail').upsertJobScheduler('digest', yearly, { data: of('1') });
    await carry(from.store, to.store);
    expect(await to.queue('mail').getJobSchedulers()).toMatchObject([yearly]);
  });
});
