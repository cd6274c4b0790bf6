import type { Blocker, JobKind, Reading } from '../domain/blockers';

/**
 * How long a store remembers a removal or an addition. A repeat that comes later than this is taken for a
 * first call, so it is far longer than an outage.
 */
export const MARKER_SECONDS = 30 * 24 * 3600;

/** Waiting work lifted out of a store, whole enough to be put into another: a job, a flow or a cron entry. */
export interface CarriedJob {
  /** The same every time this job is exported, and never that of another job of any cell. */
  key: string;
  queue: string;
  worker: string;
  id: string;
  /** The adapter's own encoding. It holds the payload, so it must never reach a log or workflow history. */
  body: string;
}

/** One organization's jobs in one store. It may remember what it saw, so that later readings are cheap. */
export interface JobWatch {
  /** Misses no job that was unfinished throughout the call. Rejects if the store cannot be read. */
  read(): Promise<Reading>;
  /**
   * For a job system whose readings can miss a running job. Called after a clean reading, it returns a check
   * that lists the processes not heard from since. Once that list is empty, the next reading is to be trusted.
   */
  gap?(): () => Promise<Blocker[]>;
  /** Yields the waiting work of these kinds, and leaves it in the store. */
  export(kinds: readonly JobKind[]): AsyncIterable<CarriedJob>;
}

/** One job system of one cell. */
export interface JobStore {
  watch(organizationId: string): JobWatch;
  /**
   * Removes exported work unless it has started or changed since. True if this call or an earlier one
   * removed it; false if it stays, or ran, here.
   */
  remove(job: CarriedJob): Promise<boolean>;
  /** Adds work exported by a store of the same kind. Repeating the call adds nothing. */
  enqueue(job: CarriedJob): Promise<void>;
  /**
   * Removes every trace of an organization's jobs but those that are running: waiting, finished and failed
   * ones, and cron entries. Returns how many went or, in a dry run, would. A job that somebody else's
   * job depends on stays too, and the call rejects once it has dealt with the rest.
   */
  erase(organizationId: string, options?: { dryRun: boolean }): Promise<number>;
  close(): Promise<void>;
}
