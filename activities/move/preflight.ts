import pMap from 'p-map';
import { collisions } from '../../db/cell/move/conflicts';
import { countRows } from '../../db/cell/move/ranges';
import { incomingProblems, outgoingProblems, unknownTypes } from '../../db/cell/move/references';
import { bringShared } from '../../db/cell/move/shared';
import { allOf, ownedBy, rowsOf } from '../../db/cell/ownership';
import { partitionProblems } from '../../db/cell/partitions';
import { readRanges } from '../../db/control/id-ranges';
import { unconfinedSequences } from '../../services/id-ranges';
import { reading } from '../../db/cell/sessions';
import { hasSeenHandover } from '../../db/cell/writers';
import {
  decideOutcome,
  movesWithCopies,
  saveFingerprints,
  setStage,
  type MoveRecord,
} from '../../db/control/operations';
import { reportProgress } from '../../db/control/progress';
import { exists } from '../../db/postgres';
import type { Blocker } from '../../domain/blockers';
import { driftProblems } from '../../domain/drift';
import { refuseIfAny } from '../../domain/errors';
import { SYSTEM } from '../../domain/lifecycle';
import { hasReached, type Wait } from '../../domain/operation';
import type { Schema } from '../../domain/schema';
import { moveProblems, loadSchema } from '../../services/checks';
import type { Cell } from '../../services/platform';
import { advance, streamsOf, workIn } from '../attempt';
import { syncFence } from '../fence';
import { earlierWriters, untilClear } from '../waiting';
import { clearChanges } from '../../db/cell/move/changes';
import { foreseenBlockers } from './foresee';
import { purgeObstacles, purgeSourceOf } from './purge';
import { inTurn, onRoute, readFingerprints, type MoveAttempt } from './route';

const HEADING = 'The move cannot be done safely';

async function leftoverMove({ platform, operation }: MoveAttempt): Promise<MoveRecord | undefined> {
  const moves = await movesWithCopies(platform.control, operation.organizationId);
  return moves.find((move) => move.source === operation.destination);
}

/** Checks both cells' schemas, and that the destination has no rows that could be taken for this organization's. */
export async function checkCells(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  // Taken first, so that a change while the rest is read cannot go unnoticed.
  await saveFingerprints(platform.control, operation.id, await readFingerprints(attempt));
  const [source, destination] = [platform.cell(operation.source), platform.cell(operation.destination)];
  const [here, there] = await Promise.all([loadSchema(platform, source), loadSchema(platform, destination)]);
  const ranges = await readRanges(platform.control);
  const inspect = async (cell: Cell, schema: Schema): Promise<string[]> => [
    ...(await moveProblems(cell, schema)),
    ...(await unconfinedSequences({ cell, schema }, ranges)).map((problem) => `${cell.name}: ${problem}`),
  ];
  refuseIfAny('preflight_failed', HEADING, [
    ...(await Promise.all([inspect(source, here), inspect(destination, there)])).flat(),
    ...driftProblems(here, there),
  ]);

  const leftover = await leftoverMove(attempt);
  const problems = leftover
    ? await purgeObstacles({ ...attempt, operation: leftover }, there, false)
    : await occupiedTables(attempt, there);
  refuseIfAny('preflight_failed', HEADING, problems);
}

function occupiedTables(attempt: MoveAttempt, schema: Schema): Promise<string[]> {
  const { destination, organizationId } = attempt.operation;
  return reading(workIn(attempt, destination), async (tx) => {
    const problems: string[] = [];
    for (const table of schema.tables.filter(({ links }) => links.some((link) => !link.parent))) {
      if (await exists(tx, `select from ${rowsOf(table)} r where ${ownedBy(table, organizationId)}`)) {
        problems.push(
          `${destination}: ${table.sql} already has rows with this organization's id, which no move left there.`,
        );
      }
    }
    return problems;
  });
}

export async function purgeLeftover(attempt: MoveAttempt): Promise<void> {
  const leftover = await leftoverMove(attempt);
  if (leftover) await purgeSourceOf({ ...attempt, operation: leftover }, false);
}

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

/** Looks for collisions and references that cross. Under capture once is enough, since rounds check each change. */
export async function checkRows(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  await reportProgress(platform.control, operation.id, { step: 'checking rows' });
  const problems = await inTurn(() =>
    onRoute(attempt, (route) =>
      pMap(
        route.schema.tables,
        (table) =>
          reading(route.source, (source) =>
            reading(route.destination, async (destination) => [
              ...(await collisions(source, destination, table, route.organizationId)),
              ...(await outgoingProblems(
                { ...route, source, destination },
                allOf(table, route.organizationId),
                operation.options.dryRun ? async () => [] : bringShared(route, source),
              )),
              ...(await partitionProblems(source, destination, table, route.organizationId)),
              ...(await unknownTypes(source, table)),
              ...(await incomingProblems(route, source, table)),
            ]),
          ),
        { concurrency: streamsOf(attempt) },
      ),
    ),
  );
  refuseIfAny('preflight_failed', HEADING, problems.flat());
}

/** Ends a dry run with what the move would copy, and what it would have to wait for. */
export async function concludeDryRun(attempt: MoveAttempt, waived: Wait['waived']): Promise<void> {
  const totalRows = await onRoute(attempt, ({ source, schema, organizationId }) =>
    reading(source, async (tx) => {
      let rows = 0;
      for (const table of schema.tables) rows += await countRows(tx, table, organizationId);
      return rows;
    }),
  );
  const blockers = await foreseenBlockers(attempt, waived);
  await advance(attempt, async (tx, _, operation) => {
    await reportProgress(tx, operation.id, { rows: totalRows, totalRows, blockers });
    await decideOutcome(tx, operation, SYSTEM);
  });
}
