import { continueAsNew, sleep, workflowInfo } from '@temporalio/workflow';
import type { Actor } from '../domain/lifecycle';
import type { NamespaceRef } from '../domain/registry/namespace';
import { long } from './steps';

// A freeze ends within a second or lasts for months.
const FIRST_REST_MS = 500;
const LONGEST_REST_MS = 10 * 60_000;

/** Follows the reservation of a slug: creates the row, then confirms the claim, or releases it if there is none. */
export async function provisionNamespace(namespace: NamespaceRef, actor: Actor): Promise<void> {
  await long.createNamespace(namespace);
  await long.settleSlug(namespace, actor);
}

/** Waits out the window, and any freeze. Ends with nothing done if the namespace has been restored. */
export function purgeNamespace(namespace: NamespaceRef): Promise<void> {
  return repeat('purgeWhenDue', namespace);
}

/** A changed slug works at once. This brings it to the cell, as soon as the organization takes writes. */
export function changeSlug(namespace: NamespaceRef): Promise<void> {
  return repeat('copySlug', namespace);
}

/** Has the claims follow a merge or re-anchoring, should the API die between the cell's commit and its own. */
export function reanchorNamespaces(organizationIds: string[], actor: Actor): Promise<void> {
  return long.settleAnchors(organizationIds, actor);
}

async function repeat(step: 'purgeWhenDue' | 'copySlug', namespace: NamespaceRef): Promise<void> {
  for (let restMs = FIRST_REST_MS; ; restMs = Math.min(restMs * 2, LONGEST_REST_MS)) {
    const delayMs = await long[step](namespace);
    if (typeof delayMs !== 'number') return;
    await sleep(Math.max(delayMs, restMs));
    if (workflowInfo().continueAsNewSuggested) await continueAsNew(namespace);
  }
}
