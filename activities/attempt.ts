import { setMaxListeners } from 'node:events';
import { ApplicationFailure, Context } from '@temporalio/activity';
import type { Work } from '../db/cell/sessions';
import { findOperation, getOperation, type OperationRecord } from '../db/control/operations';
import { reportTrouble } from '../db/control/progress';
import { changeOrganization, type OrganizationRecord } from '../db/control/organizations';
import type { Session } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { hasReached, isFinal, type Failure, type OperationRef } from '../domain/operation';
import { describeFailure } from '../services/failure';
import { log, logAbout } from '../services/log';
import type { Platform } from '../services/platform';

/** One try at one step of an operation. */
export interface Attempt<Operation extends OperationRecord = OperationRecord> {
  platform: Platform;
  /** As it stood when the attempt began. */
  operation: Operation;
  /** Aborts when the attempt is cancelled, timed out or over. */
  signal: AbortSignal;
}

export function workIn({ platform, operation, signal }: Attempt, cell: string): Work {
  const { id: operationId, organizationId } = operation;
  return {
    cell: platform.cell(cell).db,
    operationId,
    organizationId,
    signal,
    gentle: !!operation.options.rowsPerSecond,
  };
}

export function streamsOf({ platform, operation }: Attempt): number {
  return operation.options.rowsPerSecond ? 1 : platform.config.copy.streams;
}

// Cancellation reaches an activity only in answer to a heartbeat.
export const HEARTBEAT_MS = 250;
// About ten seconds of retries. Past that, giving the organization its writes back beats waiting.
const ATTEMPTS_IN_PAUSE = 8;

/** Runs an activity's work with heartbeats, and lets no error into history that could quote a row. */
export async function runActivity<T>(
  organizationId: string,
  work: (signal: AbortSignal) => Promise<T>,
  onFailure: (failure: Failure, attempt: number) => Promise<'retry' | 'give up' | void> = async () => {},
): Promise<T> {
  const context = Context.current();
  const { isLocal, activityType: step, attempt } = context.info;
  const over = new AbortController();
  const signal = AbortSignal.any([context.cancellationSignal, over.signal]);
  setMaxListeners(0, signal); // Each of its open transactions listens.
  const heartbeat = isLocal ? undefined : setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  const subject = {
    organization_id: organizationId,
    correlation_id: context.info.workflowExecution?.workflowId,
  };
  try {
    return await logAbout(subject, () => work(signal));
  } catch (error) {
    context.cancellationSignal.throwIfAborted();
    const failure = describeFailure(error);
    logAbout(subject, () =>
      log[failure.code === 'operation_ended' ? 'info' : 'error'](
        { step, attempt, ...failure },
        'step failed',
      ),
    );
    const verdict = await onFailure(failure, attempt);
    const nonRetryable = verdict ? verdict === 'give up' : failure.code !== 'unavailable';
    throw ApplicationFailure.create({ type: failure.code, message: failure.message, nonRetryable });
  } finally {
    clearInterval(heartbeat);
    over.abort();
  }
}

export function attemptStep<T>(
  platform: Platform,
  ref: OperationRef,
  step: (attempt: Attempt) => Promise<T>,
  canBeUndone: boolean,
): Promise<T> {
  const { control } = platform;
  let operation: OperationRecord | undefined;
  return runActivity(
    ref.organizationId,
    async (signal) => {
      // The API starts a workflow before it commits the operation, and holds the organization until then.
      operation =
        (await findOperation(control, ref.id)) ??
        (await changeOrganization(control, ref.organizationId, (tx) => getOperation(tx, ref.id)));
      if (operation.trouble && !isFinal(operation.status)) await reportTrouble(control, ref.id, null);
      return step({ platform, operation, signal });
    },
    async (failure, attempt) => {
      // A step that ends an operation has no other way to go, so even a lasting error waits for its repair.
      if (canBeUndone ? failure.code !== 'unavailable' : failure.code.endsWith('_not_found') && !operation)
        return 'give up';
      await reportTrouble(control, ref.id, failure).catch(() => {}); // It may be the one that is down.
      const inPause =
        canBeUndone &&
        (operation?.kind === 'move' || operation?.kind === 'isolation') &&
        hasReached(operation, 'frozen');
      return inPause && attempt >= ATTEMPTS_IN_PAUSE ? 'give up' : 'retry';
    },
  );
}

export function requireUndecided(operation: OperationRecord): void {
  if (operation.outcome) {
    throw new Refusal(
      'operation_ended',
      operation.cause?.message ?? `The ${operation.kind} is past this step.`,
    );
  }
  const limit = operation.kind === 'move' ? operation.options.maxPauseMs : undefined;
  if (limit !== undefined && (operation.frozenMs ?? 0) > limit) {
    throw new Refusal('max_pause_exceeded', `The pause passed its limit of ${limit} ms.`);
  }
}

/** Changes the control database unless the operation has been decided, which makes a late attempt harmless. */
export function advance<Operation extends OperationRecord, T>(
  { platform, operation: { id, organizationId } }: Attempt<Operation>,
  change: (tx: Session, organization: OrganizationRecord, operation: Operation) => Promise<T>,
): Promise<T> {
  return changeOrganization(platform.control, organizationId, async (tx, organization) => {
    const operation = await getOperation(tx, id);
    requireUndecided(operation);
    return change(tx, organization, operation as Operation);
  });
}
