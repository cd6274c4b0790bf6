// The steps of read-only mode, shared by plain holds, moves and isolation.
import { setTimeout as sleep } from 'node:timers/promises';
import { placeHold } from '../db/control/holds';
import { decideOutcome, setStage, unfinishedOperations, type HoldingRecord } from '../db/control/operations';
import { fire, getOrganization, markClosing } from '../db/control/organizations';
import { NAMED_PER_KIND, type Blocker } from '../domain/blockers';
import { GUARD_LEASE_MS } from '../domain/fence';
import { SYSTEM } from '../domain/lifecycle';
import { hasReached, type Wait } from '../domain/operation';
import { readSchema, unfencedTables } from '../services/checks';
import type { Cell } from '../services/platform';
import { advance, type Attempt } from './attempt';
import { syncFence } from './fence';
import { keepingUp } from './move/follow';
import { earlierWriters, untilClear } from './waiting';

async function homeOf({ platform, operation }: Attempt): Promise<Cell> {
  return platform.cell((await getOrganization(platform.control, operation.organizationId)).cell);
}

export async function startReadOnly(attempt: Attempt<HoldingRecord>): Promise<void> {
  const { id, organizationId, kind, actor, options } = attempt.operation;
  await advance(attempt, async (tx, organization, operation) => {
    if (hasReached(operation, 'frozen')) return;
    await placeHold(tx, organization, { reason: options.reason, actor, operationId: id });
    await setStage(tx, id, 'frozen', 'draining');
    if (kind !== 'freeze') return;
    for (const other of await unfinishedOperations(tx, organizationId)) {
      const message = `A hold for the reason ${options.reason} was placed during the ${other.kind}.`;
      if (other.kind === 'move' || other.kind === 'isolation')
        await decideOutcome(tx, other, actor, { code: 'operation_ended', message });
    }
  });
  await syncFence(attempt.platform, organizationId);
  // After this, no guard can still believe that the organization is active.
  await sleep(GUARD_LEASE_MS);
}

/** Closes the fence, outwaits the writers it had let in, and only then records state 6. */
export async function confirmReadOnly(attempt: Attempt, { patienceMs, waived }: Wait): Promise<Blocker[]> {
  const { platform } = attempt;
  const { id, organizationId, kind } = attempt.operation;
  await advance(attempt, async (tx, organization, operation) => {
    if (organization.state === 'read_only_initialization') await markClosing(tx, organizationId);
    if (!hasReached(operation, 'drained')) await setStage(tx, id, 'drained', 'draining');
  });
  await syncFence(platform, organizationId);

  // A move has checked the fences, and its capture has outwaited whoever could have slipped in unannounced.
  const cell = await homeOf(attempt);
  const writers = earlierWriters(attempt, cell, kind === 'move' ? 'own' : 'possible', waived);
  const gaps = async (): Promise<Blocker[]> => {
    if (kind === 'move' || waived.includes('unfenced')) return [];
    const schema = await readSchema(platform, cell);
    const problems = [...schema.problems, ...unfencedTables(schema)];
    return problems.slice(0, NAMED_PER_KIND).map((detail) => ({ kind: 'unfenced', detail }));
  };
  const check = async (): Promise<Blocker[]> => [...(await writers()), ...(await gaps())];
  const blockers = await untilClear(attempt, patienceMs, check, keepingUp(attempt));
  if (blockers.length > 0) return blockers;

  await advance(attempt, async (tx, organization, operation) => {
    if (organization.state !== 'read_only') {
      const { reason } = operation.options;
      await fire(tx, organization, { event: 'confirm_read_only', actor: SYSTEM, reason, correlationId: id });
    }
    if (kind === 'freeze') await decideOutcome(tx, operation, SYSTEM);
  });
  return [];
}
