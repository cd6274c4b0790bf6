import { randomUUID } from 'node:crypto';
import { NAMED_PER_KIND } from '../../domain/blockers';
import { openJobStore } from '../../queues/open';
import { until } from '../support/servers';
import { closing, of, openCell, WEEK } from './cells';

const many = (count: number, data: object, opts = {}) =>
  Array.from({ length: count }, () => ({ name: 'bulk', data, opts }));

describe.each([
  ['a first reading', 0, false],
  ['a first reading among many neighbours', 1200, false],
  ['a later reading', 0, true],
])('%s', (_name, neighbours, readBefore) => {
  test("counts the organization's jobs in every state, and nobody else's", async () => {
    const cell = openCell();
    const queue = cell.queue('mail');
    await queue.addBulk(many(neighbours + 1, of('2'), { delay: WEEK }));
    const watch = cell.store.watch('1');
    if (readBefore) await watch.read();

    await queue.add('done', of('1'));
    await (await cell.start('mail')).moveToCompleted('ok', 'token', false);
    await queue.add('dead', of('1'));
    await (await cell.start('mail')).moveToFailed(new Error('no'), 'token');
    await queue.add('retry', of('1'), { attempts: 2, backoff: WEEK });
    await (await cell.start('mail')).moveToFailed(new Error('no'), 'token');
    await queue.add('run', of('1'));
    await cell.start('mail');
    await queue.add('wait', of(1));
    await queue.add('urgent', of('1'), { priority: 3 });
    const later = await queue.add('later', of('1'), { delay: WEEK });
    await queue.upsertJobScheduler('digest', { pattern: '0 0 1 1 *' }, { name: 'cron', data: of('1') });
    await queue.upsertJobScheduler('other', { pattern: '0 0 1 1 *' }, { data: of('2') });
    const children = [{ name: 'child', queueName: 'paused', data: of('1') }];
    await cell.queue('paused').pause();
    await cell.flows().add({ name: 'parent', queueName: 'mail', data: of('1'), children });
    await cell.redis.lpush(`${cell.prefix}:mail:wait`, 'no-hash');

    const { blockers, counts, deadJobs } = await watch.read();
    expect(counts).toEqual({ queued: 4, scheduled: 1, retrying: 1, running: 1, cron: 1 });
    expect(deadJobs).toBe(1);
    expect(blockers).toContainEqual({
      kind: 'scheduled',
      worker: 'later',
      queue: 'mail',
      id: later.id,
      ageMs: expect.any(Number),
      dueAt: new Date(later.timestamp + WEEK).toISOString(),
    });
  });
});

test('a parent counts as queued only while a descendant is under way', async () => {
  const cell = openCell();
  const node = (name: string, ...children) => ({ name, queueName: 'flow', data: of('1'), children });
  await cell.flows().add(node('root', node('middle', node('leaf'))));
  const watch = cell.store.watch('1');
  expect((await watch.read()).counts).toEqual({ queued: 3 });
  const leaf = await cell.start('flow');
  expect((await watch.read()).counts).toEqual({ queued: 2, running: 1 });
  await leaf.moveToFailed(new Error('no'), 'token');
  expect(await watch.read()).toMatchObject({ counts: { scheduled: 2 }, deadJobs: 1 });
  await cell.queue('flow').retryJobs();
  expect((await watch.read()).counts).toEqual({ queued: 3 });
});

test("counts jobs in BullMQ 5's list of paused jobs", async () => {
  const cell = openCell();
  await cell.queue('mail').add('wait', of('1'));
  await cell.redis.rename(`${cell.prefix}:mail:wait`, `${cell.prefix}:mail:paused`);
  expect((await cell.store.watch('1').read()).counts).toEqual({ queued: 1 });
});

test('reports a job with no organization unless it serves the whole cell', async () => {
  const cell = openCell('eu-1', { cellWide: ['upkeep', 'vacuum'] });
  await cell.queue('upkeep').add('anything', {});
  await cell.queue('upkeep').add('ours', of('1'));
  await cell.queue('mail').add('vacuum', {});
  await cell.queue('mail').add('stray', of(null));
  await cell.queue('mail').upsertJobScheduler('stray-cron', { pattern: '0 0 1 1 *' });
  expect((await cell.store.watch('1').read()).counts).toEqual({ queued: 1, unattributed: 2 });
});

test('tells neighbouring ids above 2^53 apart, at a configured path and prefix', async () => {
  const cell = openCell('eu-1', { organizationAt: 'tenant', prefix: `{a[b]*}:${randomUUID()}` });
  for (const id of ['9007199254740992', '9007199254740993']) {
    const job = await cell.queue('mail').add(id, {});
    await cell.redis.hset(`${cell.prefix}:mail:${job.id}`, 'data', `{"tenant":${id}}`);
  }
  const { blockers } = await cell.store.watch('9007199254740993').read();
  expect(blockers).toMatchObject([{ kind: 'queued', worker: '9007199254740993' }]);
});

test('names the jobs due last, and counts the rest', async () => {
  const cell = openCell();
  await cell.queue('mail').addBulk(many(700, of('1'), { delay: WEEK }));
  await cell.queue('mail').add('last', of('1'), { delay: 2 * WEEK });
  const watch = cell.store.watch('1');
  await watch.read();
  const { blockers, counts } = await watch.read();
  expect(counts).toEqual({ scheduled: 701 });
  expect(blockers).toHaveLength(NAMED_PER_KIND);
  expect(blockers[0]?.worker).toBe('last');
});

test('notices jobs that leave without an event, and dead jobs that come back', async () => {
  const cell = openCell();
  const queue = cell.queue('mail');
  await queue.addBulk(many(2, of('1')));
  await (await cell.start('mail')).moveToFailed(new Error('no'), 'token');
  const watch = cell.store.watch('1');
  expect(await watch.read()).toMatchObject({ counts: { queued: 1 }, deadJobs: 1 });
  await queue.drain();
  expect((await watch.read()).counts).toEqual({});
  await queue.retryJobs();
  expect(await watch.read()).toMatchObject({ counts: { queued: 1 }, deadJobs: 0 });
});

test.each([10, 1200])('finds a job whose events were trimmed, among %i others', async (others) => {
  const cell = openCell();
  const queue = cell.queue('mail');
  await queue.addBulk(many(others, of('2')));
  const watch = cell.store.watch('1');
  await watch.read();
  for (const queued of [1, 2]) {
    await queue.add('hidden', of('1'));
    await cell.redis.xtrim(`${cell.prefix}:mail:events`, 'MAXLEN', 0);
    expect((await watch.read()).counts).toEqual({ queued });
  }
});

test('misses no job while the list shifts under the scan', async () => {
  const cell = openCell();
  const queue = cell.queue('mail');
  const jobs = await queue.addBulk(
    Array.from({ length: 3000 }, (_, index) => ({ name: 'bulk', data: of(index % 10 ? '2' : '1') })),
  );
  const churn = async () => {
    for (const [index, job] of jobs.slice(0, 1000).entries()) {
      await (index % 10 ? job.remove() : job.changePriority({ priority: 1 }));
    }
  };
  const read = async () => {
    for (let round = 0; round < 5; round++) {
      expect((await cell.store.watch('1').read()).counts).toEqual({ queued: 300 });
    }
  };
  await Promise.all([churn(), read()]);
});

test('is never clean while jobs hand over to follow-ups, even in new queues', async () => {
  const cell = openCell();
  const name = (step: number) => `step-${Math.floor(step / 3)}`;
  const add = (step: number) => cell.queue(name(step)).add('hop', of('1'), { removeOnComplete: true });
  await add(0);
  let relaying = true;
  const relay = async () => {
    for (let step = 0; step < 30; step++) {
      const job = await cell.start(name(step));
      await add(step + 1);
      await job.moveToCompleted('', 'token', false);
    }
  };
  const watch = cell.store.watch('1');
  const read = async () => {
    do expect((await watch.read()).blockers).not.toEqual([]);
    while (relaying);
  };
  await Promise.all([relay().finally(() => (relaying = false)), read()]);
});

test('becomes clean when a worker has finished the jobs', async () => {
  const cell = openCell();
  await cell.queue('mail').addBulk(many(50, of('1')));
  const watch = cell.store.watch('1');
  expect((await watch.read()).counts).toEqual({ queued: 50 });
  let finished = 0;
  cell.work('mail', async () => ++finished);
  await until(async () => (await watch.read()).blockers.length === 0);
  expect(finished).toBe(50);
});

describe('as a restricted user', () => {
  async function restricted() {
    const cell = openCell();
    const url = new URL(cell.config.url);
    url.username = url.password = randomUUID();
    const allow = (...rules: string[]) => cell.redis.call('ACL', 'SETUSER', url.username, ...rules);
    await allow('on', `>${url.password}`, `~${cell.prefix}:*`, '&*', '+@all');
    closing({ close: () => cell.redis.call('ACL', 'DELUSER', url.username) });
    const watch = closing(openJobStore('eu-1', { ...cell.config, url: url.href })).watch('1');
    return { cell, allow, watch };
  }

  test('later readings find jobs and queues without scanning', async () => {
    const { cell, allow, watch } = await restricted();
    await cell.queue('mail').addBulk(many(1200, of('2')));
    await watch.read();
    await allow('-scan');
    await cell.queue('mail').add('old queue', of('1'));
    await cell.queue('new').add('new queue', of('1'));
    expect((await watch.read()).counts).toEqual({ queued: 2 });
  });

  test('new queues are found where tracking is forbidden', async () => {
    const { cell, allow, watch } = await restricted();
    await allow('-client');
    await watch.read();
    await cell.queue('new').add('new queue', of('1'));
    expect((await watch.read()).counts).toEqual({ queued: 1 });
  });
});
