import { hasReplayed, writePosition } from '../../db/cell/replicas';
import { decideOutcome, setStage } from '../../db/control/operations';
import { flipRoute } from '../../db/control/topology';
import type { Database } from '../../db/postgres';
import type { Blocker } from '../../domain/blockers';
import { Refusal } from '../../domain/errors';
import { SYSTEM } from '../../domain/lifecycle';
import { hasReached, type Wait } from '../../domain/operation';
import { describeFailure } from '../../services/failure';
import { advance } from '../attempt';
import { syncFence } from '../fence';
import { earlierWriters, untilClear } from '../waiting';
import { Follower } from './follow';
import { requireSameSchema, type MoveAttempt } from './route';

/** After this, nobody at all can write the organization's rows on the source. */
export async function sealSource(attempt: MoveAttempt, { patienceMs, waived }: Wait): Promise<Blocker[]> {
  const { platform } = attempt;
  const { id, organizationId, source } = attempt.operation;
  await advance(attempt, async (tx, _, operation) => {
    if (!hasReached(operation, 'sealed')) await setStage(tx, id, 'sealed', 'switching');
  });
  await syncFence(platform, organizationId, source);
  return untilClear(attempt, patienceMs, earlierWriters(attempt, platform.cell(source), 'own', waived));
}

export async function applyLastRound(attempt: MoveAttempt, { patienceMs }: Wait): Promise<Blocker[]> {
  const follower = new Follower(attempt);
  // The source is sealed, so no later change of schema can hide a write.
  const [blockers] = await Promise.all([
    untilClear(attempt, patienceMs, () => follower.finish(patienceMs)),
    requireSameSchema(attempt),
  ]);
  if (blockers.length > 0) return blockers;
  await advance(attempt, (tx) => setStage(tx, attempt.operation.id, 'synced', 'switching'));
  return [];
}

export async function awaitReplicas(attempt: MoveAttempt, { patienceMs }: Wait): Promise<Blocker[]> {
  const { db, replicas } = attempt.platform.cell(attempt.operation.destination);
  if (replicas.length === 0) return [];
  const position = await writePosition(db);
  const check = async (replica: Database): Promise<Blocker[]> => {
    try {
      return (await hasReplayed(replica, position))
        ? []
        : [{ kind: 'lag', detail: `${replica.label} is behind` }];
    } catch (error) {
      return [{ kind: 'unreadable', detail: describeFailure(error).message }];
    }
  };
  return untilClear(attempt, patienceMs, async () => (await Promise.all(replicas.map(check))).flat());
}

/** The point of no return. */
export async function flipTopology(attempt: MoveAttempt): Promise<void> {
  await advance(attempt, async (tx, _, move) => {
    if (move.stage !== 'synced' || !(await flipRoute(tx, move))) {
      throw new Refusal('organization_conflict', 'The route is not the one that this move started from.');
    }
    await decideOutcome(tx, move, SYSTEM);
  });
}
