// The steps that begin, steer and end any operation.
import { liftHold } from '../db/control/holds';
import {
  auditOperation,
  decideOutcome,
  finishOperation,
  getOperation,
  stamp,
  type HoldingRecord,
} from '../db/control/operations';
import { reportProgress, type Progress } from '../db/control/progress';
import { changeOrganization } from '../db/control/organizations';
import { SYSTEM, type Actor } from '../domain/lifecycle';
import type { Decision, Failure, Outcome, Status } from '../domain/operation';
import type { Attempt } from './attempt';
import { syncFence } from './fence';
import { deliverJobs } from './transit';

/** Returns how many rows are done, for the workflow to show. */
export async function report({ platform, operation }: Attempt, progress: Progress): Promise<string | null> {
  await reportProgress(platform.control, operation.id, progress);
  if (progress.status === 'escalated') {
    await auditOperation(platform.control, operation, 'escalated', SYSTEM, { blockers: progress.blockers });
  }
  return operation.totalRows === null ? null : `${operation.rows} of ${operation.totalRows}`;
}

export async function recordDecision(
  { platform, operation }: Attempt,
  decision: Decision,
  actor: Actor,
  status: Status,
): Promise<void> {
  await platform.control.transaction(async (tx) => {
    await auditOperation(tx, operation, decision, actor);
    await reportProgress(tx, operation.id, { status });
  });
}

export async function recordIgnored(
  { platform, operation }: Attempt,
  decision: Decision,
  actor: Actor,
  why: string,
): Promise<void> {
  await auditOperation(platform.control, operation, 'signal_ignored', actor, { decision, why });
}

/** Tries to decide for undoing, and returns the outcome that stands. */
export function abandon({ platform, operation }: Attempt, cause: Failure, actor: Actor): Promise<Outcome> {
  return changeOrganization(platform.control, operation.organizationId, async (tx) => {
    await decideOutcome(tx, operation, actor, cause);
    return (await getOperation(tx, operation.id)).outcome ?? 'undone';
  });
}

/** Lifts the operation's own hold, and opens the cell that routing names unless another hold remains. */
export async function releaseHold({ platform, operation }: Attempt<HoldingRecord>): Promise<void> {
  const { id, organizationId, options } = operation;
  await changeOrganization(platform.control, organizationId, (tx, organization) =>
    liftHold(tx, organization, { reason: options.reason, actor: SYSTEM, operationId: id }),
  );
  await syncFence(platform, organizationId);
  await stamp(platform.control, id, 'released_at');
}

export async function deliverCarriedJobs({ platform, operation }: Attempt): Promise<void> {
  await deliverJobs(platform, operation.organizationId);
}

export async function finish({ platform, operation }: Attempt): Promise<Failure | null> {
  await syncFence(platform, operation.organizationId);
  await finishOperation(platform.control, operation);
  return operation.cause;
}
