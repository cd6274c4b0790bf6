import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  defineSignal,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  decisionsExpected,
  EVACUATION_DECISIONS,
  type EvacuationDecision,
  type EvacuationStatus,
} from '../domain/evacuation';
import { SYSTEM, type Actor } from '../domain/lifecycle';
import { decidedSignal } from './messages';
import { brief, long } from './steps';
import { SIGNALLER } from './supervisor';

/**
 * Moves many organizations. All its state is in the control database, so any run can go on from where another
 * ended, and its history grows with its changes of status rather than with its organizations.
 */
export function evacuateCell(id: string): Promise<EvacuationStatus> {
  let status: EvacuationStatus | undefined;
  let decided = false;
  const answer = (decision: EvacuationDecision, actor: Actor): Promise<void> =>
    CancellationScope.nonCancellable(async () => {
      await brief.answerEvacuation(id, decision, actor);
      decided = true;
    });

  setHandler(defineQuery('status'), () => {
    const now = status ?? 'planning';
    return { status: now, expects: decisionsExpected(now) };
  });
  setHandler(decidedSignal, () => void (decided = true));
  for (const decision of EVACUATION_DECISIONS)
    setHandler(defineSignal(decision), () => answer(decision, SIGNALLER));
  // Cancelling the workflow is an abort, which it then sees through.
  void CancellationScope.current().cancelRequested.catch(() => answer('abort', SYSTEM));

  return CancellationScope.nonCancellable(async () => {
    for (;;) {
      decided = false;
      const now = await long.advanceEvacuation(id, status);
      status = now.status;
      if (status === 'awaiting_approval') await condition(() => decided);
      await condition(allHandlersFinished);
      if (status === 'failed') throw ApplicationFailure.nonRetryable(now.cause?.message, now.cause?.code);
      if (status === 'done' || status === 'aborted') return status;
      if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof evacuateCell>(id);
    }
  });
}
