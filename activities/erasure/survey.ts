// The steps before an erasure's point of no return.
import { countRows } from '../../db/cell/census';
import { incomingProblems, strandedRows } from '../../db/cell/boundary';
import { cellsLivedIn, countResidents, lockResidents } from '../../db/control/erasures';
import { saveFindings } from '../../db/control/findings';
import { decideOutcome, movesWithCopies, type ErasureRecord } from '../../db/control/operations';
import { reportProgress } from '../../db/control/progress';
import { fire } from '../../db/control/organizations';
import type { Session } from '../../db/postgres';
import type { Blocker } from '../../domain/blockers';
import { tally, type Tally } from '../../domain/erasure';
import { Refusal, refuseIfAny } from '../../domain/errors';
import { SYSTEM } from '../../domain/lifecycle';
import type { Wait } from '../../domain/operation';
import type { Schema, TenantTable } from '../../domain/schema';
import { cellProblems, loadSchema } from '../../services/checks';
import { requireErasable } from '../../services/erasure';
import { describeFailure } from '../../services/failure';
import type { Cell } from '../../services/platform';
import { advance, type Attempt } from '../attempt';
import { syncFence } from '../fence';
import { eachOccupied } from '../tables';
import { earlierWriters, untilClear } from '../waiting';

export type ErasureAttempt = Attempt<ErasureRecord>;

/** The tables of a cell that have rows of the organization, and how many. */
export async function countTables(
  attempt: Attempt,
  cell: Cell,
  schema: Schema,
): Promise<Record<string, number>> {
  const { organizationId } = attempt.operation;
  const count = async (tx: Session, table: TenantTable): Promise<[string, number]> => [
    table.sql,
    await countRows(tx, table, organizationId),
  ];
  return Object.fromEntries(await eachOccupied(attempt, cell.name, schema, count));
}

async function survey(attempt: ErasureAttempt): Promise<{ cells: Tally['cells']; problems: string[] }> {
  const { platform, operation } = attempt;
  const { organizationId, options } = operation;
  const livedIn = await cellsLivedIn(platform.control, organizationId);
  const cells: Tally['cells'] = {};
  const kept = [
    operation.source,
    ...(await movesWithCopies(platform.control, organizationId)).map((move) => move.source),
  ];
  const problems = kept
    .filter((name) => !platform.cells.some((cell) => cell.name === name))
    .map((name) => `Cell ${name} has rows of it, and is not in the configuration; add it.`);

  for (const cell of platform.cells) {
    const schema = await loadSchema(platform, cell);
    problems.push(...(await cellProblems(cell, schema)), ...(await strandedRows(cell.db, schema)));
    const counts = (cells[cell.name] = await countTables(attempt, cell, schema));
    if (Object.keys(counts).length === 0) continue;

    if (counts[schema.tables[0]!.sql] && !livedIn.includes(cell.name) && !options.unknownCopies) {
      problems.push(
        `${cell.name}: a tenant has the same id, and no move put it there. If it is a copy, pass --unknown-copies.`,
      );
    }
    const dangling = await eachOccupied(attempt, cell.name, schema, (tx, table) =>
      incomingProblems({ schema, organizationId }, tx, table),
    );
    problems.push(...dangling.flat().map((problem) => `${cell.name}: ${problem}`));
  }
  return { cells, problems };
}

export async function checkErasure(attempt: ErasureAttempt): Promise<void> {
  const { cells, problems } = await survey(attempt);
  refuseIfAny('preflight_failed', 'The organization cannot be erased safely', problems);
  await reportProgress(attempt.platform.control, attempt.operation.id, {
    totalRows: tally(cells, 0, 0).rows,
  });
}

/** Ends a dry run with what would go, and what would stop it. */
export async function planErasure(attempt: ErasureAttempt): Promise<void> {
  const { platform, operation } = attempt;
  const { id, organizationId, actor, options } = operation;
  const { cells, problems } = await survey(attempt);
  const stores = platform.cells.flatMap((cell) => [...cell.stores.values()]);
  let jobs = 0;
  for (const store of stores) {
    try {
      jobs += await store.erase(organizationId, { dryRun: true });
    } catch (error) {
      problems.push(describeFailure(error).message);
    }
  }

  await advance(attempt, async (tx, organization) => {
    await requireErasable(platform, tx, organization, { actor, ...options }).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      problems.unshift(error.message);
    });
    const plan = tally(cells, jobs, (await countResidents(tx, organizationId)).all);
    await saveFindings(tx, id, { plan, obstacles: problems });
    await reportProgress(tx, id, { totalRows: plan.rows });
    await decideOutcome(tx, operation, SYSTEM);
  });
}

/** Refuses the organization's writes in every cell, and outwaits those that were under way. */
export async function sealEverywhere(
  attempt: ErasureAttempt,
  { patienceMs, waived }: Wait,
): Promise<Blocker[]> {
  const { platform, operation } = attempt;
  await Promise.all(platform.cells.map((cell) => syncFence(platform, operation.organizationId, cell.name)));
  const checks = platform.cells.map((cell) => earlierWriters(attempt, cell, 'possible', waived));
  return untilClear(attempt, patienceMs, async () =>
    (await Promise.all(checks.map((check) => check()))).flat(),
  );
}

/** The point of no return. */
export async function startDeletion(attempt: ErasureAttempt): Promise<void> {
  const { platform, operation } = attempt;
  const { id, actor, options } = operation;
  await advance(attempt, async (tx, organization) => {
    await lockResidents(tx, organization.id);
    const trigger = await requireErasable(platform, tx, organization, { actor, ...options });
    await fire(tx, organization, { ...trigger, correlationId: id });
    await reportProgress(tx, id, { status: 'erasing' });
    await decideOutcome(tx, operation, SYSTEM);
  });
}
