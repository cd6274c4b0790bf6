import {
  ActivityCancellationType,
  proxyActivities,
  proxyLocalActivities,
  type ActivityOptions,
  type RetryPolicy,
} from '@temporalio/workflow';
import type { Activities } from '../activities';

// No limit on attempts: a step that keeps failing shows its error on the operation, which can be aborted.
const retry: RetryPolicy = { initialInterval: '100ms', backoffCoefficient: 2, maximumInterval: '5s' };
const cancellationType = ActivityCancellationType.WAIT_CANCELLATION_COMPLETED;

/** For short steps. A local activity takes 5 ms, where a trip through a default server takes 100. */
export const brief = proxyLocalActivities<Activities>({
  startToCloseTimeout: '30s',
  retry,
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

/** For long steps whose failure is a state of its own, which an operator ends. */
export const fallible = proxyActivities<Activities>({
  ...heartbeating,
  retry: { ...retry, maximumAttempts: 6 },
});
