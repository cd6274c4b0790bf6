import { setTimeout as sleep } from 'node:timers/promises';

/** Returns a function to call after each piece of work. It waits as long as keeps all of it within `perSecond`. */
export function pace(perSecond: number | undefined, signal: AbortSignal): (amount: number) => Promise<void> {
  let due = performance.now();
  return async (amount) => {
    if (perSecond === undefined) return;
    // Time that was lost to a stall is not made up for in a burst.
    due = Math.max(due, performance.now() - 1000) + (amount * 1000) / perSecond;
    await sleep(Math.max(due - performance.now(), 0), null, { signal });
  };
}

const REPORT_MS = 200;

/** Returns a function that reports progress, unless it just has. Each report is a commit of its own. */
export function nowAndThen(report: () => Promise<void>): () => Promise<void> {
  let due = 0;
  return async () => {
    if (performance.now() < due) return;
    due = performance.now() + REPORT_MS;
    await report();
  };
}

/** A limited rate is spread over several small batches a second. */
export function batchFor(perSecond: number | undefined): number {
  return Math.ceil((perSecond ?? Infinity) / 10);
}
