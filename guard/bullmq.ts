import { isFenceError } from '../db/cell/standing';
import { BRIEFLY_READ_ONLY, type Denial, refusalFor } from '../domain/refusal';
import type { StandingCache } from './cache';
import { context, organizationIdOf } from './context';
import { type JobIdentity, jobFields, type Logger } from './logger';

/** The part of a BullMQ job that the guard uses, so that the application brings its own BullMQ. */
export interface GuardedJob extends JobIdentity {
  data: unknown;
  attemptsStarted: number;
  /** Set on a job that a scheduler made. */
  repeatJobKey?: string;
  moveToDelayed(timestamp: number, token?: string): Promise<void>;
}

export type Processor<Job, Result> = (job: Job, token?: string, signal?: AbortSignal) => Promise<Result>;

const PARK_MS = 1000;
/** An open-ended hold may last months, and every look at a parked job costs a log line. */
const LONGEST_PARK_MS = 30_000;

export function guardProcessor<Job extends GuardedJob, Result>(
  cache: StandingCache,
  logger: Logger,
  processor: Processor<Job, Result>,
): Processor<Job, Result | undefined> {
  return async (job, token, signal) => {
    const data = job.data as { meta?: { organizationId?: unknown } } | null | undefined;
    const id = organizationIdOf(data?.meta?.organizationId);
    // A cell-wide job that meets a fence has ignored the active scope. Parking would hide that, so it fails.
    if (id === undefined) return context.run(undefined, processor, job, token, signal);

    const park = async ({ code, retryAfterSeconds }: Denial): Promise<never> => {
      const delay = retryAfterSeconds ? PARK_MS : Math.min(PARK_MS * job.attemptsStarted, LONGEST_PARK_MS);
      await job.moveToDelayed(Date.now() + delay, token);
      logger.warn({ ...jobFields(job, id), code }, 'Parked a job');
      // BullMQ knows this error by its name: it leaves the job where it is, and counts no attempt.
      throw Object.assign(new Error('The job was parked.'), { name: 'DelayedError' });
    };
    // Its scheduler has lined up the next one already. Parked, they would pile up and all run at the thaw.
    const skip = ({ code }: Denial): undefined => {
      logger.warn({ ...jobFields(job, id), code }, 'Skipped a cron job');
    };

    // A skipped run is gone for good, so it is never skipped on news from before a thaw.
    const standing = job.repeatJobKey ? await cache.get(id, 0) : (cache.peek(id) ?? (await cache.get(id)));
    // A cron job is new work, which a drain does not admit.
    const refusal = refusalFor(standing, job.repeatJobKey ? 'write' : 'job');
    // A cell that does not answer is no reason to miss a run.
    const turnAway = job.repeatJobKey && standing ? skip : park;
    if (refusal) return turnAway(refusal);
    try {
      return await context.run(id, processor, job, token, signal);
    } catch (error) {
      if (isFenceError(error)) return turnAway(BRIEFLY_READ_ONLY);
      throw error;
    }
  };
}
