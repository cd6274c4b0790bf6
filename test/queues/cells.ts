import { randomUUID } from 'node:crypto';
import { FlowProducer, type Processor, Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import { JOB_KINDS, type JobKind } from '../../domain/blockers';
import { queueSchema } from '../../domain/config';
import { openJobStore } from '../../queues/open';
import type { CarriedJob, JobStore } from '../../queues/store';
import { servers } from '../support/servers';

export const WEEK = 7 * 24 * 3600_000;

const cleanups: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

export function closing<T extends { close(): unknown }>(resource: T): T {
  cleanups.push(() => resource.close());
  return resource;
}

/** Job data that names an organization. */
export const of = (organizationId: unknown, rest = {}) => ({ meta: { organizationId }, ...rest });

/** A cell's store, and an application's view of the same queues. */
export function openCell(name: 'eu-1' | 'eu-2' = 'eu-1', settings = {}) {
  const url = servers.valkey[name];
  const config = queueSchema.parse({ kind: 'bullmq', url, prefix: `test-${randomUUID()}`, ...settings });
  const redis = new Redis(url, { maxRetriesPerRequest: null }).setMaxListeners(0);
  cleanups.push(() => redis.quit());
  const options = { connection: redis, prefix: config.prefix };
  return {
    config,
    redis,
    prefix: config.prefix,
    store: closing(openJobStore(name, config)),
    queue: (queue: string) => closing(new Queue(queue, options)),
    flows: () => closing(new FlowProducer(options)),
    work: (queue: string, processor: Processor) => closing(new Worker(queue, processor, options)),
    /** Starts the next job, and leaves it running. */
    start: async (queue: string) =>
      (await closing(new Worker(queue, null, options)).getNextJob('token', { block: false }))!,
  };
}

export async function exported(store: JobStore, id = '1', kinds: readonly JobKind[] = JOB_KINDS) {
  const jobs: CarriedJob[] = [];
  for await (const job of store.watch(id).export(kinds)) jobs.push(job);
  return jobs;
}

export async function carry(from: JobStore, to: JobStore, id = '1') {
  const jobs = await exported(from, id);
  for (const job of jobs) {
    expect(await from.remove(job)).toBe(true);
    await to.enqueue(job);
  }
  return jobs;
}
