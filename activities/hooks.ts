// The steps by which other stores, such as Git and object storage, take part in an operation.
import { hasLaterMoveInto, type MoveRecord } from '../db/control/operations';
import { reportTrouble } from '../db/control/progress';
import type { OrganizationRecord } from '../db/control/organizations';
import type { Blocker } from '../domain/blockers';
import type { HookCall, MoveEvent } from '../domain/hooks';
import { hasReached, type Wait } from '../domain/operation';
import { callHooks, requireHooks } from '../services/hooks';
import type { Platform } from '../services/platform';
import type { ErasureAttempt } from './erasure/survey';
import { keepingUp } from './move/follow';
import type { MoveAttempt } from './move/route';
import { untilClear } from './waiting';

// How long a hook may be unfinished before a step that cannot escalate shows that as its error.
const QUIET_MS = 3000;

function callOf(move: MoveRecord, type: MoveEvent, label: string = type): HookCall {
  const { id: operationId, organizationId, epoch, source: from, destination: to } = move;
  const cells = [type === 'purge' ? from : to];
  return { key: `${operationId}_${label}`, type, organizationId, operationId, epoch, cells, from, to };
}

function untilDone(attempt: MoveAttempt, { patienceMs }: Wait, call: HookCall): Promise<Blocker[]> {
  // The calls run beside the polling, so that a silent receiver delays neither an escalation nor an abort.
  const { blockers } = callHooks(attempt.platform.config, call, { signal: attempt.signal });
  const meanwhile = call.type === 'copy' ? keepingUp(attempt) : undefined;
  return untilClear(attempt, patienceMs, async () => blockers(), meanwhile);
}

export function copyStores(attempt: MoveAttempt, wait: Wait): Promise<Blocker[]> {
  return untilDone(attempt, wait, callOf(attempt.operation, 'copy'));
}

/** Keeps what changed during an approval out of the pause. */
export function recopyStores(attempt: MoveAttempt, wait: Wait): Promise<Blocker[]> {
  return untilDone(attempt, wait, callOf(attempt.operation, 'copy', 'recopy'));
}

export function syncStores(attempt: MoveAttempt, wait: Wait): Promise<Blocker[]> {
  return untilDone(attempt, wait, callOf(attempt.operation, 'final_sync'));
}

/** Once a later move is filling the cell, what is there is no longer this move's to remove. */
function removeCopy(
  { platform: { config, control }, operation, signal }: MoveAttempt,
  type: 'discard' | 'purge',
  heading: string,
): Promise<void> {
  const call = callOf(operation, type);
  const isWanted = async (): Promise<boolean> => !(await hasLaterMoveInto(control, operation, call.cells));
  return requireHooks(config, call, { signal, patienceMs: QUIET_MS, isWanted }, heading);
}

/** Runs after the move has ended, so that the hook which made someone abort cannot hold up the abort too. */
export async function discardStores(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  if (!hasReached(operation, 'capturing')) return;
  await removeCopy(attempt, 'discard', `${operation.cause?.message} Its copy is not discarded yet`);
  if (operation.trouble) await reportTrouble(platform.control, operation.id, null);
}

export function purgeStores(attempt: MoveAttempt): Promise<void> {
  return removeCopy(attempt, 'purge', 'The old copy is not purged yet');
}

export function provisionStores(
  { config }: Platform,
  { id, cell, createdAt }: OrganizationRecord,
): Promise<void> {
  // An id may hold characters that a header cannot, and a receiver may serve several installations.
  const key = `${Buffer.from(id).toString('base64url')}_${createdAt.getTime()}_provision`;
  const call: HookCall = {
    key,
    type: 'provision',
    organizationId: id,
    operationId: null,
    epoch: 0,
    cells: [cell],
  };
  return requireHooks(config, call, { patienceMs: QUIET_MS });
}

export async function eraseStores({ platform, operation, signal }: ErasureAttempt): Promise<void> {
  const { id: operationId, organizationId, epoch, options } = operation;
  const cells = platform.cells.map(({ name }) => name);
  const call: HookCall = {
    key: `${operationId}_erase`,
    type: 'erase',
    organizationId,
    operationId,
    epoch,
    cells,
  };
  await requireHooks(platform.config, call, { signal, patienceMs: options.escalateAfterMs });
}
