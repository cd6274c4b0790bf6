import pMap from 'p-map';
import { incomingProblems, strandedRows } from '../../db/cell/boundary';
import { countRows, occupied } from '../../db/cell/census';
import { collisions } from '../../db/cell/move/conflicts';
import { outgoingProblems } from '../../db/cell/move/references';
import { bringShared } from '../../db/cell/move/shared';
import type { Route } from '../../db/cell/move/transfer';
import { allOf } from '../../db/cell/ownership';
import { partitionProblems } from '../../db/cell/partitions';
import { reading, yieldingToDdl } from '../../db/cell/sessions';
import { readRanges } from '../../db/control/id-ranges';
import {
  decideOutcome,
  movesWithCopies,
  saveFingerprints,
  type MoveRecord,
} from '../../db/control/operations';
import { reportProgress } from '../../db/control/progress';
import { driftProblems } from '../../domain/drift';
import { refuseIfAny } from '../../domain/errors';
import { SYSTEM } from '../../domain/lifecycle';
import type { Wait } from '../../domain/operation';
import type { Schema, TenantTable } from '../../domain/schema';
import { moveProblems, loadSchema } from '../../services/checks';
import { unconfinedSequences } from '../../services/id-ranges';
import type { Cell } from '../../services/platform';
import { advance, streamsOf, workIn } from '../attempt';
import { eachOccupied } from '../tables';
import { foreseenBlockers } from './foresee';
import { purgeObstacles, purgeSourceOf } from './purge';
import { inTurn, loadSourceSchema, onRoute, readFingerprints, type MoveAttempt } from './route';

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
  const [here, there] = await Promise.all([loadSourceSchema(attempt), loadSchema(platform, destination)]);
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

async function occupiedTables(attempt: MoveAttempt, schema: Schema): Promise<string[]> {
  const { destination } = attempt.operation;
  const withId = schema.tables.filter(({ links }) => links.some((link) => !link.parent));
  const work = workIn(attempt, destination);
  return (await yieldingToDdl([work], () => occupied(work, withId))).map(
    ({ sql }) =>
      `${destination}: ${sql} already has rows with this organization's id, which no move left there.`,
  );
}

export async function purgeLeftover(attempt: MoveAttempt): Promise<void> {
  const leftover = await leftoverMove(attempt);
  if (leftover) await purgeSourceOf({ ...attempt, operation: leftover }, false);
}

/** Looks for collisions and references that cross. Under capture once is enough, since rounds check each change. */
export async function checkRows(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  await reportProgress(platform.control, operation.id, { step: 'checking rows' });
  const inspect = async (route: Route): Promise<string[]> => {
    const stranded = await reading(route.source, (source) => strandedRows(source, route.schema));
    const tables = await occupied(route.source, route.schema.tables);
    const concurrency = streamsOf(attempt);
    return stranded.concat(
      ...(await pMap(tables, (table) => rowProblems(attempt, route, table), { concurrency })),
    );
  };
  refuseIfAny('preflight_failed', HEADING, await inTurn(() => onRoute(attempt, inspect)));
}

function rowProblems({ operation }: MoveAttempt, route: Route, table: TenantTable): Promise<string[]> {
  const { organizationId } = route;
  return reading(route.source, (source) =>
    reading(route.destination, async (destination) => [
      ...(await collisions(source, destination, table, organizationId)),
      ...(await outgoingProblems(
        { ...route, source, destination },
        allOf(table, organizationId),
        bringShared(route, source, operation.options.dryRun),
      )),
      ...(await partitionProblems(source, destination, table, organizationId)),
      ...(await incomingProblems(route, source, table)),
    ]),
  );
}

/** Ends a dry run with what the move would copy, and what it would have to wait for. */
export async function concludeDryRun(attempt: MoveAttempt, waived: Wait['waived']): Promise<void> {
  const { source, organizationId } = attempt.operation;
  const counts = await onRoute(attempt, ({ schema }) =>
    eachOccupied(attempt, source, schema, (tx, table) => countRows(tx, table, organizationId)),
  );
  const totalRows = counts.reduce((sum, count) => sum + count, 0);
  const blockers = await foreseenBlockers(attempt, waived);
  await advance(attempt, async (tx, _, operation) => {
    await reportProgress(tx, operation.id, { rows: totalRows, totalRows, blockers });
    await decideOutcome(tx, operation, SYSTEM);
  });
}
