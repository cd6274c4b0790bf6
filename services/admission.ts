// What a request must pass before it freezes or moves an organization, whoever makes it.
import {
  createOperation,
  decideOutcome,
  getOperation,
  unfinishedOperations,
  type OperationRecord,
} from '../db/control/operations';
import { changeOrganization, type OrganizationRecord } from '../db/control/organizations';
import type { Reader, Session } from '../db/postgres';
import type { Config } from '../domain/config';
import { Refusal, type ErrorCode } from '../domain/errors';
import type { Obstacle } from '../domain/evacuation';
import { checkTransition, type Actor } from '../domain/lifecycle';
import { abortBy, type MoveOptions, type Outcome } from '../domain/operation';
import { isFrozen, type Reason } from '../domain/states';
import type { Platform } from './platform';

/** Reaches the workflows of operations. */
export interface Launcher {
  start(operation: OperationRecord): Promise<void>;
  wake(operation: OperationRecord, signal: string): Promise<void>;
}

export interface Requester {
  platform: Platform;
  workflows: Launcher;
  actor: Actor;
}

export type MoveRequest = Omit<MoveOptions, 'reason' | 'escalateAfterMs' | 'keepSourceMs'> & { to: string };

/** A refusal that is about this organization alone, so that an evacuation can go on without it. */
export class Obstructed extends Refusal {
  constructor(
    readonly obstacle: Obstacle,
    code: ErrorCode,
    message: string,
  ) {
    super(code, message);
  }
}

export function allowsReadOnly(flag: boolean | null, { readOnlyMode, deployment }: Config): boolean {
  return flag ?? readOnlyMode ?? deployment === 'saas';
}

export function requireFreezable(
  organization: OrganizationRecord,
  reason: Reason,
  { platform, actor }: Requester,
): void {
  const { id, state, readOnlyMode } = organization;
  if (isFrozen(state)) return;
  if (!allowsReadOnly(readOnlyMode, platform.config)) {
    const message = `Read-only mode is off for organization ${id}; run cellwright org read-only-mode ${id} on.`;
    throw new Obstructed('read_only_mode_off', 'read_only_mode_off', message);
  }
  const isDefault = id === platform.config.defaultOrganization;
  try {
    checkTransition(organization, { event: 'start_read_only', actor, reason, isDefault });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const deleted = state === 'soft_deleted' || state === 'deletion_in_progress';
    throw new Obstructed(
      isDefault ? 'default' : deleted ? 'deleted' : 'not_active',
      error.code,
      error.message,
    );
  }
}

export async function requireMovable(
  control: Reader,
  organization: OrganizationRecord,
  request: MoveRequest,
  requester: Requester,
): Promise<void> {
  const { id, cell, holds, isolated } = organization;
  const [busy] = await unfinishedOperations(control, id);
  if (busy) {
    const message = `Organization ${id} already has a ${busy.kind} under way: ${busy.id}, ${busy.status}.`;
    throw new Obstructed('busy', 'operation_in_progress', message);
  }
  if (cell === request.to)
    throw new Obstructed('elsewhere', 'not_movable', `Organization ${id} is already in cell ${cell}.`);
  if (holds.length > 0 && !request.carryHolds) {
    const message = `Organization ${id} is held (${holds.join(', ')}). Thaw it, or pass --carry-holds.`;
    throw new Obstructed('held', 'organization_held', message);
  }
  requireFreezable(organization, 'migration', requester);
  if (!isolated) {
    const message = `Organization ${id} is not isolated. Run cellwright org isolate ${id} first; --dry-run shows what that would change.`;
    throw new Obstructed('not_isolated', 'not_movable', message);
  }
}

/** Starts a move, within a transaction that holds the organization. */
export async function admitMove(
  tx: Session,
  organization: OrganizationRecord,
  request: MoveRequest,
  requester: Requester,
): Promise<OperationRecord> {
  await requireMovable(tx, organization, request, requester);
  const { platform, workflows, actor } = requester;
  const { to, ...flags } = request;
  const options: MoveOptions = {
    ...flags,
    carryHolds: flags.carryHolds && organization.holds.length > 0,
    reason: 'migration',
    escalateAfterMs: platform.config.drain.escalateAfter,
    keepSourceMs: platform.config.keepSource,
  };
  const move = await createOperation(tx, {
    kind: 'move',
    organizationId: organization.id,
    source: organization.cell,
    destination: to,
    options,
    actor,
    status: 'preflight',
  });
  await workflows.start(move); // Before the commit, so that a failure leaves nothing behind.
  return move;
}

/** Decided here and not in the workflow, which takes no message while the steps of a pause are running. */
export function abortOperation(
  operation: OperationRecord,
  { platform, workflows, actor }: Requester,
): Promise<Outcome | null> {
  return changeOrganization(platform.control, operation.organizationId, async (tx) => {
    await decideOutcome(tx, operation, actor, abortBy(actor));
    await workflows.wake(operation, 'abort');
    return (await getOperation(tx, operation.id)).outcome;
  });
}
