import { LRUCache } from 'lru-cache';
import { cancelLiveCi } from '../db/cell/ci';
import { auditOperation } from '../db/control/operations';
import { getOrganization } from '../db/control/organizations';
import { isAmong, type Blocker, type BlockerKind } from '../domain/blockers';
import { LATER_KINDS, WAITING_KINDS } from '../domain/drain';
import { SYSTEM } from '../domain/lifecycle';
import { hasReached, type Wait } from '../domain/operation';
import { log } from '../services/log';
import type { Cell } from '../services/platform';
import { Readiness } from '../services/readiness';
import { advance, type Attempt } from './attempt';
import { pauseMigrations } from './move/background';
import { keepingUp } from './move/follow';
import { liftJobs, type Lift } from './transit';
import { untilClear, type Check } from './waiting';

// Only a saving: one that has read once reads again in milliseconds, and a lost one starts over.
const byOperation = new LRUCache<string, Readiness>({ max: 200 });

export function readinessOf({ platform, operation }: Attempt, cell: Cell): Readiness {
  const key = `${operation.id} ${cell.name}`;
  const readiness = byOperation.get(key) ?? new Readiness(platform, cell, operation.organizationId);
  byOperation.set(key, readiness);
  return readiness;
}

export async function cancelCi(attempt: Attempt): Promise<void> {
  const { platform, operation } = attempt;
  if (platform.config.cutover.ci.length === 0) return;
  const { id, cell, state } = await getOrganization(platform.control, operation.organizationId);
  if (state !== 'read_only_initialization') return;
  const readiness = readinessOf(attempt, platform.cell(cell));
  for (const source of await readiness.ciSources()) {
    for (const jid of await cancelLiveCi(readiness.cell.db, source, id)) {
      log.info({ organization_id: id, worker: source.table.sql, jid }, 'CI job canceled');
    }
  }
}

/** Waits for two clean readings in a row. One could fall between a job's end and its follow-up. */
export async function drainJobs(attempt: Attempt, { patienceMs, waived }: Wait): Promise<Blocker[]> {
  const { platform, operation } = attempt;
  const { state, cell } = await getOrganization(platform.control, operation.organizationId);
  if (hasReached(operation, 'drained') || (operation.kind !== 'move' && state === 'read_only')) return [];

  const readiness = readinessOf(attempt, platform.cell(cell));
  // A waiting job that could not be lifted is part of a flow that is running, and shares its fate.
  const isCutOff = ({ kind }: Blocker): boolean =>
    waived.includes(kind) && (waived.includes('running') || !isAmong(kind, WAITING_KINDS));
  let cutOff: Blocker[] = [];
  const holding = (found: Blocker[]): Blocker[] => found.filter((blocker) => !isCutOff(blocker));
  const read = async (): Promise<Blocker[]> => {
    const found = await takeReading(attempt, readiness, waived);
    cutOff = found.filter(isCutOff);
    return holding(found);
  };

  // Between the two readings lies the least gap in which each job system could show what it had hidden.
  let gaps: Check[] | undefined;
  const twice = async (): Promise<Blocker[]> => {
    const first = await read();
    if (first.length > 0) {
      gaps = undefined;
      return first;
    }
    gaps ??= [...readiness.watches.values()].flatMap((watch) => watch.gap?.() ?? []);
    const unheard = holding((await Promise.all(gaps.map((gap) => gap()))).flat());
    if (unheard.length > 0) return unheard;
    gaps = undefined;
    return read();
  };

  const blockers = await untilClear(attempt, patienceMs, twice, keepingUp(attempt));
  if (blockers.length === 0 && cutOff.length > 0) {
    await auditOperation(platform.control, operation, 'cut_off', SYSTEM, { blockers: cutOff });
  }
  return blockers;
}

/** Reads, and does what can be done about what it finds, so that the next reading may be clean. */
async function takeReading(
  attempt: Attempt,
  readiness: Readiness,
  waived: BlockerKind[],
): Promise<Blocker[]> {
  const { platform, operation } = attempt;
  const move = operation.kind === 'move' ? operation : undefined;
  // A hold that is not a move loses no queue, so its later jobs stay, parked.
  const staying: BlockerKind[] = move ? [] : LATER_KINDS;
  const kinds = WAITING_KINDS.filter((kind) => waived.includes(kind) && !staying.includes(kind));
  if (kinds.length > 0) {
    const whileAllowed: Lift['whileAllowed'] = (save) => advance(attempt, save);
    await liftJobs(platform, { from: readiness, destination: move?.destination, kinds, whileAllowed });
  }

  const { blockers, counts } = await (move
    ? readiness.cutover([platform.cell(move.destination)])
    : readiness.work());
  // Jobs that finish during the drain may have started more of either.
  if (counts.ci) await cancelCi(attempt);
  if (counts.backgroundMigration && move) await pauseMigrations({ ...attempt, operation: move });
  return blockers.filter(({ kind }) => !staying.includes(kind));
}
