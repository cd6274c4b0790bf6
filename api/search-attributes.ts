import { isGrpcServiceError, type Client } from '@temporalio/client';
import type { OperationRecord } from '../db/control/operations';
import { labelsOf, SEARCH_ATTRIBUTES, type Labels, type Subject } from '../domain/labels';

// gRPC's status, and Temporal's IndexedValueType.
const INVALID_ARGUMENT = 3;
const TYPE_NUMBERS = { KEYWORD: 2, KEYWORD_LIST: 7 };

export const HOW_TO_REGISTER =
  'Operations run, but cannot be searched for in Temporal. Add the search attributes CellwrightOrganization (Keyword), ' +
  'CellwrightCell (KeywordList) and CellwrightPhase (Keyword) to the namespace, with ' +
  '"temporal operator search-attribute create" or in the settings of Temporal Cloud.';

export async function registerSearchAttributes(client: Client): Promise<void> {
  for (const { name, type } of Object.values(SEARCH_ATTRIBUTES)) {
    // A search tells whether it exists, and needs none of an operator's rights.
    await client.workflow.count(`${name} = ''`).catch(() =>
      client.connection.operatorService.addSearchAttributes({
        namespace: client.options.namespace,
        searchAttributes: { [name]: TYPE_NUMBERS[type] },
      }),
    );
  }
}

export function subjectOf(operation: OperationRecord): Subject {
  const { kind, organizationId, source, status, options } = operation;
  return {
    work: 'dryRun' in options && options.dryRun ? `${kind} (dry run)` : kind,
    organizationId,
    cells: operation.kind === 'move' ? [source, operation.destination] : [source],
    phase: status,
  };
}

/** Starts a workflow with its summary and, unless the server refuses them, its search attributes. */
export async function startLabelled(
  subject: Subject,
  start: (labels: Labels) => Promise<unknown>,
): Promise<void> {
  const labels = labelsOf(subject);
  await start(labels).catch((error: Error) => {
    const cause = error.cause ?? error; // That of a start with an update is not wrapped.
    if (!isGrpcServiceError(cause) || Number(cause.code) !== INVALID_ARGUMENT) throw error;
    return start({ staticSummary: labels.staticSummary });
  });
}
