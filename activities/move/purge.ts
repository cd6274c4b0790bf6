// What is left to do once a move is decided: on the cell that lost, whichever that is.
import { setTimeout as sleep } from 'node:timers/promises';
import { readPublications } from '../../db/cell/catalog';
import { clearChanges } from '../../db/cell/move/changes';
import { forgetRanges } from '../../db/cell/move/ranges';
import { incomingProblems } from '../../db/cell/boundary';
import { purgeCopy } from '../../db/cell/purge';
import { evict } from '../../db/cell/sessions';
import { watchWriters } from '../../db/cell/writers';
import { auditOperation, stamp } from '../../db/control/operations';
import { reportTrouble } from '../../db/control/progress';
import { changeOrganization, getOrganization } from '../../db/control/organizations';
import { readPlacement } from '../../db/control/topology';
import { JOB_KINDS } from '../../domain/blockers';
import { WAITING_KINDS } from '../../domain/drain';
import { Refusal, refuseIfAny } from '../../domain/errors';
import { SYSTEM } from '../../domain/lifecycle';
import { hasReached } from '../../domain/operation';
import type { Schema } from '../../domain/schema';
import { loadSchema, readSchema } from '../../services/checks';
import { workIn } from '../attempt';
import { readinessOf } from '../drain';
import { syncFence } from '../fence';
import { purgeStores } from '../hooks';
import { eachOccupied } from '../tables';
import { deliverJobs, liftJobs, requireNoneLeft } from '../transit';
import type { MoveAttempt } from './route';

/** After an undo: removes what was copied so far. */
export async function discardCopy(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  if (!hasReached(operation, 'capturing')) return;
  const work = workIn(attempt, operation.destination);
  await Promise.all([evict(work), evict(workIn(attempt, operation.source))]);
  await syncFence(platform, operation.organizationId, operation.destination);
  // A table that has appeared since, and may be why the move stopped, was never copied into.
  const { tables } = await readSchema(platform, platform.cell(operation.destination));
  await purgeCopy(work, tables, operation.epoch);
  await forgetRanges(work.cell, operation.organizationId, operation.epoch);
}

/** After a flip: marks the source's rows as a copy, which a purge may take. */
export async function retireFence({ platform, operation }: MoveAttempt): Promise<void> {
  await syncFence(platform, operation.organizationId, operation.source);
  await forgetRanges(platform.cell(operation.destination).db, operation.organizationId, operation.epoch);
}

/** Empties the source's log now, and again once the transactions that were still writing to it have ended. */
export async function clearLog(
  { platform, operation, signal }: MoveAttempt,
  patient: boolean,
): Promise<void> {
  const { db } = platform.cell(operation.source);
  const stillOpen = watchWriters(db, operation.organizationId, 'own');
  if (patient) while ((await stillOpen()).length > 0) await sleep(250, null, { signal });
  await clearChanges(db, operation.organizationId);
}

/** Carries over what was enqueued on the source after the flip. Returns whether the copy is still there. */
export async function carryLateJobs(attempt: MoveAttempt): Promise<boolean> {
  const { platform } = attempt;
  const { organizationId, source: cell, purged } = attempt.operation;
  // An erasure takes the jobs and the copy, in every cell.
  const placement = await readPlacement(platform.control, organizationId);
  if (!placement || placement.state === 'deletion_in_progress') return false;
  const source = readinessOf(attempt, platform.cell(cell));
  await liftJobs(platform, {
    from: source,
    kinds: WAITING_KINDS,
    whileAllowed: (save) =>
      changeOrganization(platform.control, organizationId, async (tx, home) =>
        home.cell === cell ? [] : save(tx),
      ),
  });
  await deliverJobs(platform, organizationId);
  // This is the last look, and a job that was being parked just now could not be lifted.
  if (purged) await requireNoneLeft(platform, source, JOB_KINDS);
  if (attempt.operation.trouble?.code === 'unavailable')
    await reportTrouble(platform.control, attempt.operation.id, null);
  return !purged;
}

async function legalHold({ platform, operation }: MoveAttempt): Promise<string[]> {
  const { holds } = await getOrganization(platform.control, operation.organizationId);
  return holds.includes('legal')
    ? [`A legal hold keeps the copy in ${operation.source}; lift it first.`]
    : [];
}

export async function purgeObstacles(
  attempt: MoveAttempt,
  schema: Schema,
  ordered: boolean,
): Promise<string[]> {
  const { id, organizationId, source } = attempt.operation;
  const problems = await legalHold(attempt);
  for (const name of ordered ? [] : await readPublications(attempt.platform.cell(source).db)) {
    problems.push(
      `${source}: publication ${name} would show the purge of the old copy as deletions. ` +
        `Once its readers skip Cellwright's transactions, run cellwright moves purge ${id}.`,
    );
  }
  const dangling = await eachOccupied(attempt, source, schema, (tx, table) =>
    incomingProblems({ schema, organizationId }, tx, table),
  );
  return [...problems, ...dangling.flat()];
}

/** Purges the copy that a finished move left. `ordered` says that an operator asked for it. */
export async function purgeSourceOf(attempt: MoveAttempt, ordered: boolean): Promise<void> {
  const { platform, operation } = attempt;
  const refuse = (problems: string[]): void => refuseIfAny('purge_refused', 'The old copy is kept', problems);
  const schema = await loadSchema(platform, platform.cell(operation.source));
  refuse(await purgeObstacles(attempt, schema, ordered));
  await purgeStores(attempt);

  await evict(workIn(attempt, operation.source));
  await syncFence(platform, operation.organizationId, operation.source);
  await purgeCopy(workIn(attempt, operation.source), schema.tables, operation.epoch, async () =>
    refuse(await legalHold(attempt)),
  );
  await platform.control.transaction(async (tx) => {
    if (await stamp(tx, operation.id, 'purged_at')) await auditOperation(tx, operation, 'purged', SYSTEM);
    await reportTrouble(tx, operation.id, null);
  });
}

/** Returns whether the copy is gone. If it must stay for now, the move shows why. */
export async function purgeSource(attempt: MoveAttempt, ordered: boolean): Promise<boolean> {
  if (attempt.operation.purged) return true;
  try {
    // With its rows gone, a job that was cut off would fail or find nothing to do, and never meet the fence.
    const { platform, operation } = attempt;
    await requireNoneLeft(platform, readinessOf(attempt, platform.cell(operation.source)), ['running']);
    await purgeSourceOf(attempt, ordered);
    return true;
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    await reportTrouble(attempt.platform.control, attempt.operation.id, {
      code: ordered ? 'purge_refused' : 'purge_postponed',
      message: error.message,
    });
    return false;
  }
}
