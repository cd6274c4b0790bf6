import { Refusal } from '../../../domain/errors';
import type { TenantTable } from '../../../domain/schema';
import { one, type Reader } from '../../postgres';
import { columnList, rowsOf, type Selection } from '../ownership';

export interface Checksum {
  rows: string;
  sum: string | null;
}

/** Hashes exact values. A type's own hash will not do: it takes 5 for -5, and differs between clusters for enums. */
function rowHash({ columns }: TenantTable): string {
  if (!columns.every((column) => column.portable)) {
    return `hashtextextended(row(${columnList(columns)})::text collate "C", 0)`;
  }
  // The binary form takes half the time. It includes each type's OID, which only built-in types share.
  const values = columns.map(({ sql, type }) => (type.includes('.') ? `r.${sql}::text` : `r.${sql}`));
  return `hash_array_extended(array[record_send(row(${values.join(', ')}))], 0)`;
}

/** A sum needs no order, and unlike XOR it tells two equal rows from none. */
export function checksum(cell: Reader, { table, where }: Selection): Promise<Checksum> {
  return one(
    cell,
    `select count(*) as rows, sum(${rowHash(table)}) as sum from ${rowsOf(table)} r where ${where}`,
  );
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
