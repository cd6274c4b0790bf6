import { continueAsNew, sleep, workflowInfo } from '@temporalio/workflow';
import type { Departure } from '../domain/people/user';
import { long } from './steps';

// The first repeat only confirms. Later ones wait for a hold, which may last months.
const FIRST_REST_MS = 250;
const LONGEST_REST_MS = 10 * 60_000;

/** Deletes a removed user's memberships, and then their row. */
export async function removeMember({ organizationId, userId, actor }: Departure): Promise<void> {
  await long.finishRemoval(organizationId, userId, actor);
}

/** Gives what a user wrote to each organization's ghost, and then deletes them. */
export async function deleteAccount(departure: Departure, restMs = FIRST_REST_MS): Promise<void> {
  while (!(await long.finishDeletion(departure.organizationId, departure.userId, departure.actor))) {
    await sleep(restMs);
    restMs = Math.min(restMs * 2, LONGEST_REST_MS);
    if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof deleteAccount>(departure, restMs);
  }
}
