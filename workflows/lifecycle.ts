import { allHandlersFinished, condition, setHandler } from '@temporalio/workflow';
import { commandUpdate } from './messages';
import { brief, long } from './steps';

/** Applies commands to one organization and sees their effects through. Ends when there is nothing left to do. */
export async function organizationLifecycle(organizationId: string): Promise<void> {
  let changed = false;
  setHandler(commandUpdate, async (command) => {
    await brief.applyCommand(organizationId, command);
    await brief.syncFence(organizationId);
    changed = true;
  });

  for (;;) {
    await condition(() => changed || allHandlersFinished());
    if (!changed) return;
    changed = false;
    await long.deliverJobs(organizationId);
  }
}
