import { Refusal } from '../../../domain/errors';
import type { TenantTable } from '../../../domain/schema';
import { one, type Reader } from '../../postgres';
import { columnList, rowsOf, type Selection } from '../ownership';

export interface Checksum {
  rows: string;
  sum: string | null;
}

/** A sum needs no order, and unlike XOR it tells two equal rows from none. */
export function checksum(cell: Reader, { table, where }: Selection): Promise<Checksum> {
  const hash = `hashtextextended(row(${columnList(table.columns)})::text collate "C", 0)`;
  return one(cell, `select count(*) as rows, sum(${hash}) as sum from ${rowsOf(table)} r where ${where}`);
}

/** Returns the number of rows. */
export function requireEqual(table: TenantTable, source: Checksum, destination: Checksum): number {
  if (source.rows === destination.rows && source.sum === destination.sum) return Number(source.rows);
  const counts = `${source.rows} rows on the source, ${destination.rows} on the destination`;
  throw new Refusal(
    'verification_failed',
    `The copy of ${table.sql} differs from the source (${counts}). Find what wrote it past the fence, then move again.`,
  );
}
