import pMap from 'p-map';
import { occupied } from '../db/cell/census';
import { reading, yieldingToDdl } from '../db/cell/sessions';
import type { Session } from '../db/postgres';
import type { Schema, TenantTable } from '../domain/schema';
import { streamsOf, workIn, type Attempt } from './attempt';

/** Reads each table of a cell that holds rows of the organization, several at a time. */
export function eachOccupied<T>(
  attempt: Attempt,
  cell: string,
  { tables }: Schema,
  look: (tx: Session, table: TenantTable) => Promise<T>,
): Promise<T[]> {
  const work = workIn(attempt, cell);
  return yieldingToDdl([work], async () =>
    pMap(await occupied(work, tables), (table) => reading(work, (tx) => look(tx, table)), {
      concurrency: streamsOf(attempt),
    }),
  );
}
