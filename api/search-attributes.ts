import { isGrpcServiceError, type Client, type WorkflowStartOptions } from '@temporalio/client';
import type { OperationRecord } from '../db/control/operations';
import { SEARCH_ATTRIBUTES } from '../domain/search-attributes';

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

type Labels = Pick<WorkflowStartOptions, 'staticSummary' | 'typedSearchAttributes'>;

/** Starts an operation's workflow with its summary and, unless the server refuses them, its search attributes. */
export async function startLabelled(
  operation: OperationRecord,
  start: (labels: Labels) => Promise<unknown>,
): Promise<void> {
  const { kind, organizationId, source, status, options } = operation;
  const cells = operation.kind === 'move' ? [source, operation.destination] : [source];
  const what = 'dryRun' in options && options.dryRun ? `${kind} (dry run)` : kind;
  // As code, so that no id is read as Markdown.
  const staticSummary = `\`${what} of organization ${organizationId.replaceAll('`', "'")}: ${cells.join(' to ')}\``;
  const typedSearchAttributes = [
    { key: SEARCH_ATTRIBUTES.organization, value: organizationId },
    { key: SEARCH_ATTRIBUTES.cells, value: cells },
    { key: SEARCH_ATTRIBUTES.phase, value: status },
  ];
  await start({ staticSummary, typedSearchAttributes }).catch((error: Error) => {
    if (!isGrpcServiceError(error.cause) || Number(error.cause.code) !== INVALID_ARGUMENT) throw error;
    return start({ staticSummary });
  });
}
