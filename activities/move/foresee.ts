import { combine, type Blocker } from '../../domain/blockers';
import { foreseeable, WAITING_KINDS } from '../../domain/drain';
import { hasReached, type Wait } from '../../domain/operation';
import { readinessOf } from '../drain';
import { storeOf } from '../transit';
import { untilClear } from '../waiting';
import { Follower } from './follow';
import { requireSameSchema, type MoveAttempt } from './route';

export async function foreseenBlockers(attempt: MoveAttempt, waived: Wait['waived']): Promise<Blocker[]> {
  const { platform, operation } = attempt;
  const source = platform.cell(operation.source);
  if (WAITING_KINDS.some((kind) => waived.includes(kind))) {
    for (const name of source.stores.keys()) storeOf(platform, operation.destination, name);
  }
  const readiness = readinessOf(attempt, source);
  const readings = await Promise.all([
    readiness.cutover([platform.cell(operation.destination)]),
    readiness.transactions(),
  ]);
  return foreseeable(combine(readings), Date.now()).filter(({ kind }) => !waived.includes(kind));
}

/** Waits, with the organization still writable, for a moment at which its pause would be short. */
export async function foreseeBlockers(
  attempt: MoveAttempt,
  { patienceMs, waived }: Wait,
): Promise<Blocker[]> {
  if (hasReached(attempt.operation, 'frozen')) return [];
  await requireSameSchema(attempt);
  const follower = new Follower(attempt);
  return untilClear(attempt, patienceMs, async () => [
    ...(await foreseenBlockers(attempt, waived)),
    ...(await follower.catchUp(patienceMs, true)),
  ]);
}
