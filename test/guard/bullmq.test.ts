import { randomUUID } from 'node:crypto';
import { FlowProducer, type Job, Queue, Worker } from 'bullmq';
import {
  createGuard,
  currentOrganization,
  jobData,
  jobSpec,
  schedulerId,
  withOrganization,
} from '../../guard';
import { servers, until } from '../support/servers';
import { type Cell, createCell, HIT_FENCE } from './cell';

const connection = { url: servers.valkey['eu-1'] };

let cell: Cell;
let queue: Queue;
let worker: Worker;
let parked: object[];
let work: (job: Job) => Promise<unknown>;

beforeAll(async () => {
  cell = await createCell();
});
afterAll(() => cell.close());

beforeEach(() => {
  parked = [];
  work = async () => currentOrganization() ?? 'nobody';
  const guard = createGuard({ pool: cell.pool, logger: { warn: (fields) => parked.push(fields) } });
  queue = new Queue(randomUUID(), { connection });
  const processor = guard.processor((job: Job) => work(job));
  worker = new Worker(queue.name, processor, { connection });
});
afterEach(async () => {
  await worker.close();
  await queue.obliterate({ force: true });
  await queue.close();
});

const enqueue = (id: string, data = {}) => withOrganization(id, () => queue.add('build', jobData(data)));

async function finished(job: Job) {
  await until(async () => (await job.isCompleted()) || job.isFailed());
  return (await queue.getJob(job.id!))!;
}

test('a job runs as the organization that enqueued it, whatever its arguments say', async () => {
  const job = await finished(
    await enqueue('1', { organizationId: '2', meta: { organizationId: '2', trace: 't' } }),
  );
  expect(job.returnvalue).toBe('1');
  expect(job.data.meta).toEqual({ organizationId: '1', trace: 't' });
});

test('job data cannot be made without an organization, but a cell-wide job runs', async () => {
  expect(() => jobData({})).toThrow('No organization is current');
  expect((await finished(await queue.add('sweep', {}))).returnvalue).toBe('nobody');
});

test('jobs and their follow-ups finish during a drain', async () => {
  await cell.set('draining', { state: 'read_only_initialization', reason: 'migration' });
  work = async (job) => (job.name === 'build' ? queue.add('deploy', jobData({})) : currentOrganization());
  await enqueue('draining');
  await until(async () => (await queue.getCompletedCount()) === 2);
  expect((await queue.getCompleted()).find(({ name }) => name === 'deploy')?.returnvalue).toBe('draining');
  expect(parked).toEqual([]);
});

test.each([
  { state: 'read_only', reason: 'incident' },
  { state: 'read_only', reason: 'legal' },
  { state: 'soft_deleted' },
  { residence: 'incoming' },
  { residence: 'away' },
] as const)('with %j a job is parked, and later runs on its first attempt', async (standing) => {
  await cell.set('parked', standing);
  const job = await enqueue('parked');
  expect((await finished(await enqueue('neighbour'))).returnvalue).toBe('neighbour');
  await until(() => job.isDelayed());
  expect(parked[0]).toMatchObject({ organization_id: 'parked', worker: 'build', jid: job.id });

  await cell.set('parked', {});
  await queue.promoteJobs();
  expect(await finished(job)).toMatchObject({ returnvalue: 'parked', attemptsMade: 1 });
});

test('a job that meets the database fence is parked, and comes back by itself', async () => {
  work = async () => (parked.length === 0 ? cell.pool.query(HIT_FENCE) : 'done');
  expect(await finished(await enqueue('overtaken'))).toMatchObject({ returnvalue: 'done', attemptsMade: 1 });
  expect(parked).toHaveLength(1);
});

test('a cron job is not skipped on a standing cached before the thaw', async () => {
  const guard = createGuard({ pool: cell.pool, logger: { warn() {} } });
  await cell.set('thawed', { state: 'read_only', reason: 'legal' });
  expect(await guard.check('thawed', 'write')).not.toBeNull();
  await cell.write('thawed', {});
  const job = { name: 'digest', repeatJobKey: 'digest', data: { meta: { organizationId: 'thawed' } } };
  expect(await guard.processor(async () => 'ran')(job as never)).toBe('ran');
});

test('any other error fails the job as usual', async () => {
  work = () => cell.pool.query('select 1 / 0');
  expect((await finished(await enqueue('1'))).failedReason).toBe('division by zero');
});

test('a cell-wide job that meets the fence fails instead of waiting for ever', async () => {
  work = () => cell.pool.query(HIT_FENCE);
  expect((await finished(await queue.add('sweep', {}))).failedReason).toBe('CW001');
});

test('bulk jobs and every member of a flow run as their organization', async () => {
  const flows = new FlowProducer({ connection });
  const leaf = { name: 'step', queueName: queue.name };
  await withOrganization('7', async () => {
    await queue.addBulk([{ name: 'one', data: {} }].map(jobSpec));
    await flows.add(jobSpec({ ...leaf, children: [{ ...leaf, children: [leaf] }] }));
  });
  await flows.close();
  await until(async () => (await queue.getCompletedCount()) === 4);
  expect((await queue.getCompleted()).map((job) => job.returnvalue)).toEqual(['7', '7', '7', '7']);
});

test.each([
  { state: 'read_only_initialization', reason: 'migration' },
  { state: 'read_only', reason: 'legal' },
  { state: 'soft_deleted' },
  { residence: 'incoming' },
  { residence: 'away' },
] as const)('with %j a cron job is skipped and logged, and keeps its schedule', async (standing) => {
  await cell.set('skipped', standing);
  const schedule = () =>
    queue.upsertJobScheduler(schedulerId('digest'), { every: 3_600_000 }, jobSpec({ name: 'digest' }));
  const job = await withOrganization('skipped', schedule);
  const neighbours = await withOrganization('neighbour', schedule);
  expect((await finished(neighbours)).returnvalue).toBe('neighbour');
  expect((await finished(job)).returnvalue).toBeNull();
  expect(await job.isCompleted()).toBe(true);
  expect(parked).toMatchObject([{ organization_id: 'skipped', worker: 'digest', jid: job.id }]);
  expect(await queue.getDelayedCount()).toBe(2);
});
