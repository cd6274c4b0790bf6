// How an operator finds a workflow in Temporal, and tells what it is.
import type { SearchAttributePair } from '@temporalio/common';

export const SEARCH_ATTRIBUTES = {
  organization: { name: 'CellwrightOrganization', type: 'KEYWORD' },
  /** A move has two. */
  cells: { name: 'CellwrightCell', type: 'KEYWORD_LIST' },
  phase: { name: 'CellwrightPhase', type: 'KEYWORD' },
} as const;

/** What a workflow is about. */
export interface Subject {
  work: string;
  organizationId?: string;
  cells?: string[];
  phase?: string;
}

export interface Labels {
  staticSummary: string;
  typedSearchAttributes?: SearchAttributePair[];
}

export function labelsOf({ work, organizationId, cells, phase }: Subject): Labels {
  const summary = `${work}${organizationId ? ` of organization ${organizationId}` : ''}${cells ? `: ${cells.join(' to ')}` : ''}`;
  return {
    // As code, so that no id is read as Markdown.
    staticSummary: `\`${summary.replaceAll('`', "'")}\``,
    typedSearchAttributes: [
      ...(organizationId ? [{ key: SEARCH_ATTRIBUTES.organization, value: organizationId }] : []),
      ...(cells ? [{ key: SEARCH_ATTRIBUTES.cells, value: cells }] : []),
      ...(phase ? [{ key: SEARCH_ATTRIBUTES.phase, value: phase }] : []),
    ],
  };
}
