import pMap from 'p-map';
import { within } from '../../db/cell/bounds';
import { occupied } from '../../db/cell/census';
import { copiedPart, markCopied, planRanges, type Range } from '../../db/cell/move/ranges';
import { copyRows, onDestination, type Transfer } from '../../db/cell/move/transfer';
import { ownedBy } from '../../db/cell/ownership';
import { reading } from '../../db/cell/sessions';
import { getOperation } from '../../db/control/operations';
import { reportProgress } from '../../db/control/progress';
import { byDepth, ownerColumns, type TenantTable } from '../../domain/schema';
import { requireUndecided, streamsOf } from '../attempt';
import { batchFor, nowAndThen, pace } from '../pace';
import { Follower } from './follow';
import { inTurn, type MoveAttempt } from './route';

// An open snapshot holds back vacuum for every tenant, so a long copy takes a new one this often.
const PASS_MS = 60_000;
// Fewer rows than this cannot mislead the planner enough to matter.
const WORTH_ANALYZING = 10_000;

const rowsIn = (ranges: Range[]): number => ranges.reduce((sum, range) => sum + range.planned_rows, 0);

/** Copies in passes. Each first catches up what is there, so the copy always matches a single snapshot. */
export async function copyTables(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  const { rowsPerSecond } = operation.options;
  const rangeRows = Math.min(platform.config.copy.rangeRows, batchFor(rowsPerSecond));
  const streams = streamsOf(attempt);
  const rest = pace(rowsPerSecond, attempt.signal);
  const follower = new Follower(attempt);
  await reportProgress(platform.control, operation.id, { status: 'copying', step: 'copying' });
  const ranges = await inTurn(() => follower.own((transfer) => planRanges(transfer, rangeRows, streams)));

  const report = nowAndThen(async () => {
    requireUndecided(await getOperation(platform.control, operation.id));
    const rows = rowsIn(ranges.filter((range) => range.copied));
    await reportProgress(platform.control, operation.id, { rows, totalRows: rowsIn(ranges) });
  });
  const pass = async (transfer: Transfer, snapshot: string): Promise<void> => {
    const deadline = performance.now() + PASS_MS;
    for (const wave of waves(transfer.schema.tables, ranges)) {
      // The last wave may be unfinished, and rounds would bring rows to an empty table ahead of their parents.
      if (performance.now() > deadline) return;
      const copy = async ({ table, range }: Task): Promise<void> => {
        if (performance.now() > deadline) return;
        await copyRange(transfer, snapshot, table, range);
        if (range.planned_rows > 0) await Promise.all([report(), rest(range.planned_rows)]);
      };
      await pMap(await skipEmpty(transfer, snapshot, wave), copy, { concurrency: streams });
    }
  };

  await report();
  while (ranges.some((range) => !range.copied)) {
    await inTurn(() => follower.atSnapshot(pass, (table) => copiedPart(table, ranges)));
  }
  await follower.own((transfer) => analyze(transfer, ranges));
}

interface Task {
  table: TenantTable;
  range: Range;
}

/** Parents finish before their children start, so every copied row's owner can be found on the destination. */
function waves(tables: TenantTable[], ranges: Range[]): Task[][] {
  const tasksOf = (table: TenantTable): (Task & { turn: number })[] =>
    ranges
      .filter((range) => range.table_name === table.sql && !range.copied)
      .map((range, turn) => ({ table, range, turn }));
  // Tables take turns, since streams into one table contend for the same index pages.
  return byDepth(tables).map((level) => level.flatMap(tasksOf).sort((a, b) => a.turn - b.turn));
}

/** Marks as copied the tables that the plan found empty and that still are. Returns the tasks that remain. */
async function skipEmpty(transfer: Transfer, snapshot: string, wave: Task[]): Promise<Task[]> {
  const suspects = wave.filter(({ range }) => range.planned_rows === 0);
  const held = await occupied(
    transfer.source,
    suspects.map(({ table }) => table),
    snapshot,
  );
  const empty = suspects.filter(({ table }) => !held.includes(table)).map(({ range }) => range);
  if (empty.length > 0)
    await onDestination(transfer, (destination) => markCopied(destination, transfer, empty));
  for (const range of empty) range.copied = true;
  return wave.filter(({ range }) => !range.copied);
}

async function copyRange(
  transfer: Transfer,
  snapshot: string,
  table: TenantTable,
  range: Range,
): Promise<void> {
  const where = `${ownedBy(table, transfer.organizationId)} and ${within(table, range)}`;
  await onDestination(transfer, async (destination) => {
    await reading(transfer.source, (source) => copyRows(source, destination, { table, where }), snapshot);
    await markCopied(destination, transfer, [range]);
  });
  range.copied = true;
}

/** Until it knows of the newcomer, the planner takes it for one row: in our checks, and in the application. */
async function analyze(transfer: Transfer, ranges: Range[]): Promise<void> {
  const large = transfer.schema.tables.filter(
    (table) => rowsIn(ranges.filter((range) => range.table_name === table.sql)) >= WORTH_ANALYZING,
  );
  await pMap(
    large,
    (table) => {
      const columns = ownerColumns(table)
        .map(({ sql }) => sql)
        .join(', ');
      return onDestination(transfer, (tx) => tx.run(`analyze (skip_locked) ${table.sql} (${columns})`));
    },
    { concurrency: 2 },
  );
}
