import type { ErrorRequestHandler, RequestHandler } from 'express';
import type { Pool } from 'pg';
import { type GuardedJob, guardProcessor, type Processor } from './bullmq';
import { StandingCache } from './cache';
import { cellWideWork, type CellWideWork } from './cell-wide';
import { guardRequests, mapFenceErrors, type Resolver } from './express';
import type { Logger } from './logger';

export { activeScope } from '../db/cell/active';
export type { LooseKeys } from '../db/cell/loose-keys';
export type { GuardedJob } from './bullmq';
export { type JobData, jobData, jobSpec, schedulerId } from './job-data';
export { currentOrganization, type OrganizationKey, withOrganization } from './context';
export type { Logger, Resolver };

export interface GuardOptions {
  /** The application's own pool, connected to its cell's primary, directly or through a pooler. */
  pool: Pool;
  /** Told of each parked job, and when the cell stops answering. Defaults to `console`. */
  logger?: Logger;
}

export interface Guard extends CellWideWork {
  /**
   * Express middleware that makes a request's organization current, and refuses what its state forbids.
   * Mount it after authorization, so that a stranger learns nothing of a freeze.
   */
  requests<Params = Record<string, string>>(resolve: Resolver<Params>): RequestHandler<Params>;
  /** Express error middleware that answers a write stopped by the database fence with the same refusal. */
  errors: ErrorRequestHandler;
  /**
   * Wraps a BullMQ processor: it makes the job's organization current, and parks the job while that
   * organization cannot write here. A job that meets the fence halfway starts again from the top.
   */
  processor<Job extends GuardedJob, Result>(
    processor: Processor<Job, Result>,
  ): Processor<Job, Result | undefined>;
}

/** Make one per process. It holds no timer or connection of its own, so there is nothing to close. */
export function createGuard({ pool, logger = console }: GuardOptions): Guard {
  const cache = new StandingCache(pool, logger);
  return {
    requests: (resolve) => guardRequests(cache, resolve),
    errors: mapFenceErrors(cache),
    ...cellWideWork(pool, logger),
    processor: (processor) => guardProcessor(cache, logger, processor),
  };
}
