import { RedisConnection } from '../../queues/redis';
import { carry, exported } from '../queues/cells';
import { job, NEXT_WEEK, openCell } from './support';

const source = (settings = {}) => openCell('eu-1', 12, settings);
const destination = () => openCell('eu-2', 12);
const neighbours = (count: number) => Array.from({ length: count }, () => job(2));
const work = (payload) => JSON.stringify({ queue: 'default', payload, run_at: 1 });

const addProcess = (redis, identity, beat = 1) =>
  redis.multi().sadd('processes', identity).hset(identity, 'beat', beat).exec();
const announce = (redis) =>
  redis.multi().sadd('processes', 'h:1:a').hset('cellwright:process:h:1:a', 'announced', '').exec();

function addCron(redis, set: string, name: string, id?: number) {
  const key = `${set.replace('cron_jobs', 'cron_job')}:${name}`;
  const args = JSON.stringify(id ? [{ organization_id: id }] : []);
  const fields = { name, klass: 'DigestWorker', cron: '0 6 * * *', args, message: '{"queue":"mail"}' };
  return redis.multi().sadd(set, key).hset(key, fields).zadd(`${key}:enqueued`, 1, 'then').exec();
}

/** Acts between the scripts of a reading, as a busy Sidekiq would. */
function afterEachScript(act) {
  const { script } = Object.getOwnPropertyDescriptors(RedisConnection.prototype);
  return jest.spyOn(RedisConnection.prototype, 'script').mockImplementation(async function (this, ...args) {
    const result = await script.value!.apply(this, args);
    await act(args[1]);
    return result;
  });
}
afterEach(() => jest.restoreAllMocks());

test('counts each kind in the layouts of Sidekiq 6 to 8, and nothing of a neighbour', async () => {
  const { redis, push, store } = await source();
  for (const id of [1, 2]) {
    await push(
      job(id, { class: 'Sidekiq::ActiveJob::Wrapper', wrapped: 'MailJob', created_at: Date.now() - 5000 }),
    );
    for (const set of ['schedule', 'retry', 'dead']) await redis.zadd(set, NEXT_WEEK, job(id));
    await addProcess(redis, `h:${id}:a`);
    await redis.hset(`h:${id}:a:work`, 'seven', work(job(id)));
    await redis.hset(`h:${id}:a:workers`, 'six', work(JSON.parse(job(id))));
    await addCron(redis, 'cron_jobs', `old-${id}`, id);
    await addCron(redis, 'cron_jobs:default', `new-${id}`, id);
  }
  await addCron(redis, 'cron_jobs', 'cell-wide');

  const { counts, blockers, deadJobs } = await store.watch('1').read();
  expect(counts).toEqual({ queued: 1, scheduled: 1, retrying: 1, running: 2, cron: 2 });
  expect(deadJobs).toBe(1);
  const queued = blockers.find(({ kind }) => kind === 'queued')!;
  expect(queued.worker).toBe('MailJob');
  expect(queued.ageMs).toBeGreaterThanOrEqual(5000);
  expect(blockers[0]!.dueAt).toBe(new Date(NEXT_WEEK * 1000).toISOString());
});

test('a dead process runs nothing, but its working list still waits', async () => {
  const { redis, counts, store } = await source();
  await redis.sadd('processes', 'h:1:dead');
  await redis.hset('h:1:dead:work', 'thread', work(job(1)));
  await redis.lpush('working:queue:ci:build:h:1:dead', job(1));
  await redis.lpush('working:queue:ci:build:h:2:live', job(1));
  await redis.set('reliable-fetcher-heartbeat-h-2-live', 1);
  expect(await counts()).toEqual({ queued: 1, running: 1 });
  expect(await store.watch('1').gap!()()).toEqual([]);

  const to = await destination();
  await carry(store, to.store);
  expect(await to.redis.llen('queue:ci:build')).toBe(1);
});

test('the gap lasts two beats', async () => {
  const { redis, store } = await source();
  const gap = store.watch('1').gap!();
  const unheard: number[] = [];
  for (const beat of [1, 1, 2, 2, 3]) {
    await addProcess(redis, 'h:1:a', beat);
    unheard.push((await gap()).length);
  }
  expect(unheard).toEqual([1, 1, 1, 1, 0]);
});

test('finds an id above 2^53 in the arguments, exactly', async () => {
  const { push, counts } = await source({ organizationAt: 'args.1.tenant.id' });
  const of = (id) => job(undefined, { args: [0, { tenant: { id: 'ID' } }] }).replace('"ID"', id);
  await push(of('9007199254740993'), of('"9007199254740993"'), of('9007199254740992'));
  expect(await counts('9007199254740993')).toEqual({ queued: 2 });
});

test('a job with no organization blocks, unless it is cell-wide', async () => {
  const { push, counts, store } = await source({ cellWide: ['SweepJob'] });
  await push(
    job(null),
    'not JSON',
    job(undefined, { class: 'JobWrapper', args: [{ job_class: 'SweepJob' }] }),
  );
  expect(await counts()).toEqual({ unattributed: 2 });
  expect(await exported(store)).toEqual([]);
});

test.each([
  ['grows', (redis) => redis.lpush('queue:default', neighbours(150))],
  ['shrinks', (redis) => redis.lpop('queue:default', 300)],
])('misses no job in a list that %s under the scan', async (_, shift) => {
  const { redis, push, counts } = await source();
  await push(...Array.from({ length: 1500 }, (_, n) => job(n % 10 ? 2 : 1)), ...neighbours(2000));
  let shifts = 0;
  afterEachScript(({ key }) => key === 'queue:default' && shifts++ < 4 && shift(redis));
  expect(await counts()).toEqual({ queued: 150 });
});

test.each([0, 1, 2, 3, 4, 5, 6, 7])('misses no job that changes place after script %i', async (step) => {
  const { redis, counts } = await source();
  const [due, parked] = [job(1), job(1)];
  await redis.multi().zadd('schedule', 1, due).lpush('queue:a', parked).sadd('queues', 'a').exec();
  let scripts = 0;
  afterEachScript(async () => {
    if (scripts++ !== step) return;
    const moves = redis.multi().zrem('schedule', due).sadd('queues', 'b').lpush('queue:b', due);
    await moves.del('queue:a').zadd('schedule', NEXT_WEEK, parked).exec();
  });
  expect(Object.values(await counts()).reduce((a, b) => a + b)).toBe(2);
});

test('a later reading skips what is unchanged, and sees each way a job can arrive', async () => {
  const { redis, push, store } = await source();
  const scheduled = neighbours(12_000);
  // The last 3,000 fall due together.
  await redis.zadd('schedule', ...scheduled.flatMap((it, n) => [NEXT_WEEK + Math.min(n, 9000), it]));
  await push(...neighbours(12_000));
  await announce(redis);
  const watch = store.watch('1');
  const scripts = afterEachScript(() => {});
  expect((await watch.read()).counts).toEqual({});
  const first = scripts.mock.calls.length;
  scripts.mockClear();
  await watch.read();
  expect(scripts.mock.calls.length).toBeLessThan(first / 2);

  await push(job(1), ...neighbours(700));
  await redis.rpop('queue:default');
  await redis.rpush('queue:default', job(1));
  await redis.zadd('schedule', NEXT_WEEK + 9000, job(1));
  await redis.zadd('cellwright:due:1', NEXT_WEEK + 2100, 'jid');
  await redis
    .multi()
    .zrem('schedule', scheduled[2100]!)
    .zadd('schedule', NEXT_WEEK + 2100, job(1))
    .exec();
  expect((await watch.read()).counts).toEqual({ queued: 2, scheduled: 2 });
  expect((await watch.read()).counts).toEqual({ queued: 2, scheduled: 2 });
});

test('carries payloads, order and due times once, however often it is repeated', async () => {
  const [from, to] = [await source(), await destination()];
  await from.push(job(1), job(1, { args: ['é', 1.5, {}] }));
  await from.redis.zadd('retry', NEXT_WEEK + 1 / 3, job(1));
  await addCron(from.redis, 'cron_jobs:default', 'digest', 1);
  const contents = ({ redis }) =>
    Promise.all([
      redis.lrange('queue:default', 0, -1),
      redis.zrange('retry', 0, -1, 'WITHSCORES'),
      redis.hgetall('cron_job:default:digest'),
    ]);
  const before = await contents(from);

  for (const [here, there] of [
    [from, to],
    [to, from],
    [from, to],
  ]) {
    for (const carried of await carry(here!.store, there!.store)) {
      expect(await here!.store.remove(carried)).toBe(true);
      await there!.store.enqueue(carried);
    }
    expect(await contents(there!)).toEqual(before);
    expect(await here!.counts()).toEqual({});
  }
});

test('does not claim a job that started after it was exported, even once it is put back', async () => {
  const { redis, push, store } = await source();
  await push(job(1));
  const [carried] = await exported(store);
  const started = await redis.rpop('queue:default');
  expect(await store.remove(carried!)).toBe(false);

  await push(started!);
  expect(await store.remove(carried!)).toBe(false);
  expect(await carry(store, store)).toHaveLength(1);
  expect(await redis.lrange('queue:default', 0, -1)).toEqual([started]);
});

test("a cron entry does not replace a neighbour's of the same name", async () => {
  const [from, to] = [await source(), await destination()];
  await addCron(from.redis, 'cron_jobs', 'digest', 1);
  await addCron(to.redis, 'cron_jobs', 'digest', 2);
  await carry(from.store, to.store);
  expect([await to.counts('1'), await to.counts('2')]).toEqual([{ cron: 1 }, { cron: 1 }]);
});

test("erases all but running jobs, and nothing of a neighbour's", async () => {
  const { redis, push, store, counts } = await source();
  for (const id of [1, 2]) {
    await push(job(id));
    for (const set of ['schedule', 'retry', 'dead']) await redis.zadd(set, NEXT_WEEK, job(id));
    await addCron(redis, 'cron_jobs', `digest-${id}`, id);
  }
  await addProcess(redis, 'h:1:a');
  await redis.hset('h:1:a:work', 'thread', work(job(1)));

  expect(await store.erase('1', { dryRun: true })).toBe(5);
  expect(await store.erase('1')).toBe(5);
  expect(await counts()).toEqual({ running: 1 });
  expect(await redis.keys('*digest-1*')).toEqual([]);
  expect(await store.erase('2', { dryRun: true })).toBe(5);
});
