import { allHandlersFinished, condition, setHandler } from '@temporalio/workflow';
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

  for (;;) {
    await condition(() => changed || allHandlersFinished());
    if (!changed) return;
    changed = false;
    await brief.syncFence(organizationId);
    await Promise.all([long.provision(organizationId), long.deliverJobs(organizationId)]);
  }
}
