import pMap from 'p-map';
import { occupied } from '../../db/cell/census';
import { checksum, requireEqual } from '../../db/cell/move/checksum';
import { deferredConflicts } from '../../db/cell/move/conflicts';
import { onDestination, type Transfer } from '../../db/cell/move/transfer';
import { allOf } from '../../db/cell/ownership';
import { reading } from '../../db/cell/sessions';
import { setStage } from '../../db/control/operations';
import { reportProgress } from '../../db/control/progress';
import { refuseIfAny } from '../../domain/errors';
import { hasReached } from '../../domain/operation';
import type { TenantTable } from '../../domain/schema';
import { advance, streamsOf } from '../attempt';
import { Follower } from './follow';
import { inTurn, requireSameSchema, type MoveAttempt } from './route';

/** Compares every row, at one snapshot, while the organization is still writable. */
export async function verifyCopy(attempt: MoveAttempt): Promise<void> {
  const { platform, operation } = attempt;
  await reportProgress(platform.control, operation.id, { step: 'verifying' });
  const rows = await inTurn(() =>
    new Follower(attempt).atSnapshot((transfer, snapshot) =>
      compareAll(transfer, snapshot, streamsOf(attempt)),
    ),
  );
  await requireSameSchema(attempt);

  await advance(attempt, async (tx, _, current) => {
    if (!hasReached(current, 'verified')) await setStage(tx, current.id, 'verified', 'copying');
    await reportProgress(tx, current.id, { step: 'catching up', rows, totalRows: rows });
  });
}

/** Returns the number of rows. */
async function compareAll(transfer: Transfer, snapshot: string, concurrency: number): Promise<number> {
  const { source, destination, schema } = transfer;
  const held = await Promise.all([
    occupied(source, schema.tables, snapshot),
    occupied(destination, schema.tables),
  ]);
  const counts = await pMap(new Set(held.flat()), (table) => compare(transfer, snapshot, table), {
    concurrency,
  });
  return counts.reduce((sum, count) => sum + count, 0);
}

async function compare(transfer: Transfer, snapshot: string, table: TenantTable): Promise<number> {
  const rows = allOf(table, transfer.organizationId);
  const sums = await Promise.all([
    reading(transfer.source, (source) => checksum(source, rows), snapshot),
    onDestination(transfer, async (destination) => {
      refuseIfAny(
        'copy_rejected',
        'The copy breaks a constraint',
        await deferredConflicts(destination, rows),
      );
      return checksum(destination, rows);
    }),
  ]);
  return requireEqual(table, ...sums);
}
