// A workflow has no search attributes where the server lacks them, and setting one there would fail its task.
import { upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import { labelsOf, SEARCH_ATTRIBUTES, type Labels } from '../domain/labels';

/** Goes with the workflow task that is under way, so it waits for nothing. */
export function indexPhase(phase: string): void {
  const indexed = workflowInfo().typedSearchAttributes.get(SEARCH_ATTRIBUTES.phase);
  if (indexed && indexed !== phase) upsertSearchAttributes([{ key: SEARCH_ATTRIBUTES.phase, value: phase }]);
}

/** A child is found under the organization and cells of its parent. */
export function childLabels(work: string, phase?: string): Labels {
  const own = workflowInfo().typedSearchAttributes;
  return labelsOf({
    work,
    organizationId: own.get(SEARCH_ATTRIBUTES.organization),
    cells: own.get(SEARCH_ATTRIBUTES.cells),
    phase: own.get(SEARCH_ATTRIBUTES.phase) && phase,
  });
}
