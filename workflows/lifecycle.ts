import {
  allHandlersFinished,
  condition,
  continueAsNew,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { indexPhase } from './labels';
import { commandUpdate, createdSignal } from './messages';
import { brief, long } from './steps';

/** Applies commands to one organization and sees their effects through. Ends when there is nothing left to do. */
export async function organizationLifecycle(organizationId: string): Promise<void> {
  // A command's effect can outlive the record of it, if its worker dies. So every run does the effects once.
  let changed = true;
  setHandler(commandUpdate, async (command) => {
    await brief.applyCommand(organizationId, command);
    await brief.syncFence(organizationId);
    changed = true;
  });
  setHandler(createdSignal, async () => {
    await brief.awaitCreation(organizationId);
    changed = true;
  });

  // Commands keep coming while an effect is retried. The next run takes that effect up again.
  const renewal = condition(() => workflowInfo().continueAsNewSuggested && allHandlersFinished());
  renewal.catch(() => {}); // A cancellation is met below.

  for (;;) {
    await condition(() => changed || allHandlersFinished());
    if (!changed) return indexPhase('done');
    changed = false;
    await brief.syncFence(organizationId);
    const effects = Promise.all([long.provision(organizationId), long.deliverJobs(organizationId)]);
    if (!(await Promise.race([effects, renewal]))) {
      await condition(allHandlersFinished);
      await continueAsNew<typeof organizationLifecycle>(organizationId);
    }
  }
}
