import { isFenceError } from '../db/cell/standing';
import { BRIEFLY_READ_ONLY, type Refusal, refusalFor } from '../domain/refusal';
import type { StandingCache } from './cache';
import { context, currentOrganization, organizationIdOf } from './context';
import type { Logger } from './logger';

/** The part of a BullMQ job that the guard uses, so that the application brings its own BullMQ. */
export interface GuardedJob {
  id?: string;
  name: string;
  queueName: string;
  data: unknown;
  moveToDelayed(timestamp: number, token?: string): Promise<void>;
}

export type Processor<Job, Result> = (job: Job, token?: string, signal?: AbortSignal) => Promise<Result>;

export type JobData<Data> = Data & { meta: { organizationId: string } };

const BRIEF_PARK_MS = 1000;
/** An open-ended hold may last months, and every look at a parked job costs a log line. */
const LONG_PARK_MS = 30_000;

/** Stamps a job's data with the current organization, where workers and drains look for it. */
export function jobData<Data extends object>(data: Data & { meta?: object }): JobData<Data> {
  const organizationId = currentOrganization();
  if (organizationId === undefined) {
    throw new Error(
      'No organization is current. Enqueue in a guarded request or job, or withOrganization().',
    );
  }
  return { ...data, meta: { ...data.meta, organizationId } };
}

export function guardProcessor<Job extends GuardedJob, Result>(
  cache: StandingCache,
  logger: Logger,
  processor: Processor<Job, Result>,
): Processor<Job, Result> {
  return async (job, token, signal) => {
    const data = job.data as { meta?: { organizationId?: unknown } } | null | undefined;
    const id = organizationIdOf(data?.meta?.organizationId);

    async function park({ code, retryAfterSeconds }: Refusal): Promise<never> {
      await job.moveToDelayed(Date.now() + (retryAfterSeconds ? BRIEF_PARK_MS : LONG_PARK_MS), token);
      logger.warn(
        { organization_id: id, worker: job.name, jid: job.id, queue: job.queueName, code },
        'Parked a job',
      );
      // BullMQ knows this error by its name: it leaves the job where it is, and counts no attempt.
      throw Object.assign(new Error('The job was parked.'), { name: 'DelayedError' });
    }

    const refusal = id === undefined ? null : refusalFor(cache.peek(id) ?? (await cache.get(id)), 'job');
    if (refusal) return park(refusal);
    try {
      return await context.run(id, processor, job, token, signal);
    } catch (error) {
      if (isFenceError(error)) return park(BRIEFLY_READ_ONLY);
      throw error;
    }
  };
}
