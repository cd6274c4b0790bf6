// A terminated workflow cannot record its own end, so whoever asks about its work is told here.
import { evacuationWorkflowId, type Evacuation } from '../domain/evacuation';
import { isFinal, workflowIdOf, type Failure, type Operation } from '../domain/operation';
import { retirementIdOf } from '../workflows/messages';
import type { Workflows } from './workflows';

type Remedy = [workflowId: string, command: string];

async function noting<Shown extends { error: Failure | null }>(
  workflows: Workflows,
  shown: Shown,
  remedies: Remedy[],
): Promise<Shown> {
  const terminated = await Promise.all(remedies.map(([id]) => workflows.wasTerminated(id)));
  const remedy = remedies[terminated.indexOf(true)];
  if (!remedy) return shown;
  const message = `Workflow ${remedy[0]} was terminated, and its work has stopped. Run cellwright ${remedy[1]}.`;
  return { ...shown, error: { code: 'workflow_terminated', message } };
}

function remediesOf(operation: Operation): Remedy[] {
  const { id, organizationId, workflowId, status } = operation;
  if (status === 'erasing') return [[workflowId, `org hard-delete ${organizationId}`]];
  if (!isFinal(status)) return [[workflowId, `moves abort ${id}`]];
  const hasCopy = operation.kind === 'move' && operation.sourceCopy === 'kept';
  return hasCopy ? [[retirementIdOf(operation), `moves purge ${id}`]] : [];
}

export function checkOperation(workflows: Workflows, operation: Operation): Promise<Operation> {
  return noting(workflows, operation, remediesOf(operation));
}

export async function checkEvacuation(workflows: Workflows, evacuation: Evacuation): Promise<Evacuation> {
  if (evacuation.finishedAt) return evacuation;
  return noting(workflows, evacuation, [
    [evacuationWorkflowId(evacuation.id), `evacuations abort ${evacuation.id}`],
    ...evacuation.moving.map(({ id }): Remedy => [workflowIdOf({ kind: 'move', id }), `moves abort ${id}`]),
  ]);
}
