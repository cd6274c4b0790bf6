import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  type ActivityOptions,
  type RetryPolicy,
} from '@temporalio/workflow';
import type { Activities } from '../activities';

// No limit on attempts: a step that keeps failing shows its error on the operation, which can be aborted.
const retry: RetryPolicy = { initialInterval: '100ms', backoffCoefficient: 2, maximumInterval: '5s' };
const cancellationType = ActivityCancellationType.WAIT_CANCELLATION_COMPLETED;

const local = proxyLocalActivities<Activities>({
  startToCloseTimeout: '30s',
  retry: { ...retry, maximumAttempts: 8 },
  cancellationType,
});

// Heartbeats tell a slow step from a dead one.
const heartbeating: ActivityOptions = {
  startToCloseTimeout: '30 days',
  heartbeatTimeout: '5s',
  cancellationType,
};

/** For steps that take as long as the data or the wait. */
export const long = proxyActivities<Activities>({ ...heartbeating, retry });

type Steps = Record<string, (...args: unknown[]) => Promise<unknown>>;

/**
 * For short steps. A local activity takes 5 ms, where a trip through a default server takes 100. But history grows
 * for as long as one retries, so a step that keeps failing goes on as an ordinary activity, whose retries leave none.
 */
export const brief = new Proxy(local, {
  get:
    (_, step: string) =>
    (...args: unknown[]) =>
      (local as unknown as Steps)[step]!(...args).catch((error: unknown) => {
        const cause = error instanceof ActivityFailure ? error.cause : error;
        if (isCancellation(error) || (cause instanceof ApplicationFailure && cause.nonRetryable)) throw error;
        return (long as unknown as Steps)[step]!(...args);
      }),
});

/** For long steps whose failure is a state of its own, which an operator ends. */
export const fallible = proxyActivities<Activities>({
  ...heartbeating,
  retry: { ...retry, maximumAttempts: 6 },
});
