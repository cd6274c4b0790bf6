import { clearChanges } from '../../db/cell/move/changes';
import { hasSeenHandover } from '../../db/cell/writers';
import { setStage } from '../../db/control/operations';
import type { Blocker } from '../../domain/blockers';
import { hasReached, type Wait } from '../../domain/operation';
import { advance } from '../attempt';
import { syncFence } from '../fence';
import { earlierWriters, untilClear } from '../waiting';
import type { MoveAttempt } from './route';

/** Fences the destination, starts logging the source's changes, and outwaits the writers that began before. */
export async function startCapture(attempt: MoveAttempt, { patienceMs, waived }: Wait): Promise<Blocker[]> {
  const { platform } = attempt;
  const { id, organizationId, source, destination } = attempt.operation;
  await clearChanges(platform.cell(source).db, organizationId);
  await advance(attempt, async (tx, _, operation) => {
    if (!hasReached(operation, 'capturing')) await setStage(tx, id, 'capturing', 'preflight');
  });
  await Promise.all([source, destination].map((cell) => syncFence(platform, organizationId, cell)));
  const cell = platform.cell(source);
  const [possible, all] = [
    earlierWriters(attempt, cell, 'possible', waived),
    earlierWriters(attempt, cell, 'all', waived),
  ];
  return untilClear(attempt, patienceMs, async () => {
    const blockers = await possible();
    return blockers.length === 0 && (await hasSeenHandover(cell.db)) ? all() : blockers;
  });
}
