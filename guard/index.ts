import type { ErrorRequestHandler, RequestHandler } from 'express';
import type { Pool } from 'pg';
import type { Denial } from '../domain/refusal';
import { type GuardedJob, guardProcessor, type Processor } from './bullmq';
import { StandingCache } from './cache';
import { cellWideWork, type CellWideWork } from './cell-wide';
import { check, refusalOf, RefusedError, sideEffect } from './decisions';
import { currentOrganization, type OrganizationKey } from './context';
import { guardRequests, mapFenceErrors, type Resolver } from './express';
import type { Logger } from './logger';
import { declared, type Stance, type Surface, web } from './surfaces/web';

export { activeScope } from '../db/cell/active';
export type { LooseKeys } from '../db/cell/loose-keys';
export type { GuardedJob } from './bullmq';
export { type JobData, jobData, jobSpec, schedulerId } from './job-data';
export { currentOrganization, type OrganizationKey, withOrganization } from './context';
export { bannerOf } from './express';
export { gitCommandStance, gitSurface } from './surfaces/git';
export { graphqlSurface } from './surfaces/graphql';
export { lfsSurface } from './surfaces/lfs';
export { registrySurface } from './surfaces/registry';
export { RefusedError };
export type { Logger, Denial, Resolver, Stance, Surface };

export interface GuardOptions {
  /** The application's own pool, connected to its cell's primary, directly or through a pooler. */
  pool: Pool;
  /** Told of each parked job, and when the cell stops answering. Defaults to `console`. */
  logger?: Logger;
}

export interface Guard extends CellWideWork {
  /**
   * Express middleware that makes a request's organization current, and refuses what its state forbids.
   * Mount it after authorization, so that a stranger learns nothing of a freeze. The method says what is a write,
   * unless the entry point declares a stance or a surface.
   */
  requests<Params = Record<string, string>>(
    resolve: Resolver<Params>,
    entry?: Stance | Surface,
  ): RequestHandler<NoInfer<Params>>;
  /** Express error middleware that answers a write stopped by the database fence with the same refusal. */
  errors: ErrorRequestHandler;
  /** The policy for what is not a request, such as an SSH command. Null means go ahead. */
  check(key: OrganizationKey, stance: Stance): Promise<Denial | null>;
  /** Throws a `RefusedError`, which `errors` answers, unless the organization takes writes. */
  assertWritable(key: OrganizationKey): Promise<void>;
  /** The refusal that an error stands for in the current organization, or null if it is some other error. */
  refusalOf(error: unknown): Promise<Denial | null>;
  /** Runs a write or an enqueue that a read causes, or skips it if the current organization would refuse it. */
  sideEffect(work: () => unknown, stance?: 'write' | 'exempt'): Promise<void>;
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
    requests: (resolve, entry = web) =>
      guardRequests(cache, resolve, typeof entry === 'string' ? declared(entry) : entry),
    check: (key, stance) => check(cache, key, stance),
    async assertWritable(key) {
      const refusal = await check(cache, key, 'write');
      if (refusal) throw new RefusedError(refusal);
    },
    refusalOf: (error) => refusalOf(cache, currentOrganization(), error),
    sideEffect: (work, stance = 'write') => sideEffect(cache, work, stance),
    errors: mapFenceErrors(cache),
    ...cellWideWork(pool, logger),
    processor: (processor) => guardProcessor(cache, logger, processor),
  };
}
