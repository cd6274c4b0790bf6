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
import { indexPhase } from './labels';
import { decidedSignal } from './messages';
import { notifyOfEvacuation } from './notice';
import { brief, long } from './steps';
import { SIGNALLER } from './supervisor';

/**
 * Moves many organizations. All its state is in the control database, so any run can go on from where another
 * ended, and its history grows with its changes of status rather than with its organizations.
 */
export function evacuateCell(id: string, status?: EvacuationStatus): Promise<EvacuationStatus> {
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
    // Signals that do not fit keep coming while it works or waits. The next run takes that up again.
    const grown = condition(() => workflowInfo().continueAsNewSuggested);
    for (;;) {
      decided = false;
      const now = await Promise.race([long.advanceEvacuation(id, status), grown]);
      if (!now) {
        await condition(allHandlersFinished);
        return continueAsNew<typeof evacuateCell>(id, status);
      }
      const isNews = now.status !== status;
      status = now.status;
      indexPhase(status);
      if (isNews && (status === 'awaiting_approval' || status === 'failed'))
        await notifyOfEvacuation(id, status);
      if (status === 'awaiting_approval') await Promise.race([condition(() => decided), grown]);
      await condition(allHandlersFinished);
      if (status === 'failed') throw ApplicationFailure.nonRetryable(now.cause?.message, now.cause?.code);
      if (status === 'done' || status === 'aborted') return status;
    }
  });
}
