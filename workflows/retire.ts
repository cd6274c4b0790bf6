import {
  condition,
  continueAsNew,
  ParentClosePolicy,
  setHandler,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { OperationRef } from '../domain/operation';
import { childLabels, indexPhase } from './labels';
import { purgeSignal, retirementIdOf } from './messages';
import { long } from './steps';

// Late jobs come from requests that were under way at the flip, so they soon become rare.
const FIRST_REST_MS = 500;
const LONGEST_REST_MS = 5 * 60_000;

export async function startRetirement(move: OperationRef, keepSourceMs: number): Promise<void> {
  await startChild(retireSource, {
    ...childLabels('source copy', 'retiring'),
    workflowId: retirementIdOf(move),
    args: [move, Date.now() + keepSourceMs],
    parentClosePolicy: ParentClosePolicy.ABANDON,
  });
}

/** Looks after a move's source: carries its late jobs over, then purges its copy. */
export async function retireSource(
  move: OperationRef,
  keepUntil: number,
  restMs = FIRST_REST_MS,
): Promise<void> {
  let ordered = false;
  setHandler(purgeSignal, () => void (ordered = true));

  while (await long.carryLateJobs(move)) {
    const wasOrdered = ordered;
    ordered = false;
    // Going round once more after the purge picks up the jobs that came during it.
    if ((wasOrdered || Date.now() >= keepUntil) && (await long.purgeSource(move, wasOrdered))) continue;

    const untilDue = keepUntil - Date.now();
    await condition(() => ordered, untilDue > 0 ? Math.min(restMs, untilDue) : restMs);
    restMs = Math.min(Math.round(restMs * 1.5), LONGEST_REST_MS);
    if (workflowInfo().continueAsNewSuggested && !ordered) {
      await continueAsNew<typeof retireSource>(move, keepUntil, restMs);
    }
  }
  indexPhase('done');
}
