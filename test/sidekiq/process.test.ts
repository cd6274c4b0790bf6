import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { until } from '../support/servers';
import { hasSidekiq, job, NEXT_WEEK, openCell, startSidekiq, urlOf } from './support';

const DATABASE = 11;
if (!hasSidekiq)
  process.stderr.write('Skipped the tests against a real Sidekiq: install ruby-sidekiq and ruby-pg.\n');

(hasSidekiq ? describe : describe.skip)('a real Sidekiq', () => {
  const deployment = useDeployment({
    ...forge,
    config: { ...forge.config, drain: { escalateAfter: '1s' } },
    cell: (name) => ({ queues: [{ kind: 'sidekiq', url: urlOf(name, DATABASE) }] }),
  });

  async function withMiddleware() {
    const cell = await openCell('eu-1', DATABASE);
    const sidekiq = startSidekiq(cell.url, deployment.urls['eu-1']);
    const id = await addOrganization(deployment);
    await until(() => cell.redis.scard('processes'));
    const hold = async (after: string) => {
      await cell.push(job(Number(id), { class: 'HeldWorker', args: [after] }));
      await until(() => cell.redis.get('started'));
    };
    return { ...cell, sidekiq, id, hold, release: () => cell.redis.set('released', 1) };
  }

  test('untouched, it hides a job started just before the first reading until the gap has passed', async () => {
    const { url, redis, store, push } = await openCell('eu-1', DATABASE);
    startSidekiq(url);
    const identity = await until(() => redis.srandmember('processes'));
    await push(job(1, { class: 'HeldWorker' }));
    await until(() => redis.get('started'));

    const watch = store.watch('1');
    expect((await watch.read()).counts).toEqual({});
    const gap = watch.gap!();
    expect(await gap()).toMatchObject([{ kind: 'heartbeat', id: identity }]);
    await until(async () => (await gap()).length === 0);
    expect((await watch.read()).blockers).toMatchObject([{ kind: 'running', worker: 'HeldWorker' }]);
  });

  test('the middleware shows a job at once, and then its retry, with marks that expire', async () => {
    const { redis, store, id, hold, release } = await withMiddleware();
    const watch = store.watch(id);
    await hold('fail');
    expect((await watch.read()).counts).toEqual({ running: 1 });
    expect(await watch.gap!()()).toEqual([]);
    const [marks] = await redis.keys('cellwright:process:*');
    expect(await redis.ttl(marks!)).toBeGreaterThan(0);

    await release();
    await until(() => redis.get(`cellwright:failed:${id}`));
    expect((await watch.read()).counts).toEqual({ retrying: 1 });
  });

  test('a frozen organization has its jobs parked and its cron skipped', async () => {
    const { redis, sidekiq, id, push } = await withMiddleware();
    await deployment.ok('freeze', id, '--reason', 'billing');
    const parked = job(Number(id), { class: 'HeldWorker' });
    await push(parked, job(undefined, { class: 'TickWorker', args: [Number(id)] }));

    await until(() => sidekiq.log.includes(`Skipped a cron job organization_id=${id} worker=CronWorker`));
    await until(() => sidekiq.log.includes(`Parked a job organization_id=${id} worker=HeldWorker`));
    expect(await redis.zrange('schedule', '0', '-1')).toEqual([parked]);
    expect(await redis.exists('started', 'cron runs', 'retry')).toBe(0);
  });

  test('a job run inline is parked as itself, not as the job around it', async () => {
    const { redis, id, push } = await withMiddleware();
    await deployment.ok('freeze', id, '--reason', 'billing');
    await push(job(undefined, { class: 'SweepWorker', args: [id] }));

    const parked = await until(async () => (await redis.zrange('schedule', '0', '-1'))[0]);
    expect(JSON.parse(parked)).toMatchObject({ class: 'WriteWorker', 'meta.organization_id': id });
  });

  test('a job that meets the fence halfway is parked, and uses no retry', async () => {
    const { redis, sidekiq, id, hold, release } = await withMiddleware();
    await hold('write');
    const move = await deployment.startMove(id, { autoApprove: true });
    await deployment.reach(move, 'escalated');
    await deployment.post(`/v1/moves/${move.id}/kill`);
    expect(await deployment.ended(move)).toMatchObject({ status: 'done' });

    await release();
    await until(() => sidekiq.log.includes('Parked a job'));
    expect(await redis.exists('retry')).toBe(0);
  });

  test('a move carries a follow-up due next week, once told to kill', async () => {
    const { redis, id, hold, release } = await withMiddleware();
    const destination = await openCell('eu-2', DATABASE);
    await hold('schedule');
    await release();
    await until(() => redis.zcard('schedule'));
    const scheduled = await redis.zrange('schedule', '0', '-1', 'WITHSCORES');
    const neighbour = job(999_999);
    await redis.zadd('schedule', NEXT_WEEK, neighbour);

    const move = await deployment.startMove(id, { autoApprove: true });
    const { blockers } = await deployment.reach(move, 'escalated');
    expect(blockers).toMatchObject([{ kind: 'scheduled', worker: 'WriteWorker', queue: 'default' }]);
    await deployment.post(`/v1/moves/${move.id}/kill`);

    expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });
    expect(await destination.redis.zrange('schedule', '0', '-1', 'WITHSCORES')).toEqual(scheduled);
    expect(await redis.zrange('schedule', '0', '-1')).toEqual([neighbour]);
  });
});
