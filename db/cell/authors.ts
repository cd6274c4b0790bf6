import type { Column } from '../../domain/catalog';
import { INTEGERS, type TenantTable } from '../../domain/schema';
import type { Database, Reader } from '../postgres';
import { ownedBy, ownerOf, rowsOf } from './ownership';

const BATCH = 1000;
// A row that the application holds must not keep the rest of a batch locked.
const BEGIN = `begin isolation level read committed; set local lock_timeout = '2s'; set local row_security = off`;

/** A column that the tenancy map marks as holding the id of a user. */
export interface Authorship {
  table: TenantTable;
  column: Column;
}

const isBy = (column: Column): string =>
  `r.${column.sql} = $1::${INTEGERS.includes(column.baseType) ? 'bigint' : 'text'}`;

export async function organizationsWrittenIn(
  cell: Reader,
  { table, column }: Authorship,
  userId: number,
): Promise<string[]> {
  const rows = await cell.rows<{ id: string | null }>(
    `select distinct ${ownerOf(table)} as id from ${rowsOf(table)} r where ${isBy(column)}`,
    [userId],
  );
  return rows.flatMap(({ id }) => id ?? []);
}

/** Gives one batch to the ghost, and returns its size. Triggers stay on, so the fence and a move both see it. */
export function reassignSome(
  cell: Database,
  { table, column }: Authorship,
  { organizationId, userId, ghostId }: { organizationId: string; userId: number; ghostId: number },
  signal: AbortSignal,
): Promise<number> {
  const theirs = `${isBy(column)} and ${ownedBy(table, organizationId)}`;
  // The condition comes twice, since a ctid recurs across partitions.
  const update = `update ${rowsOf(table)} r set ${column.sql} = $2
    where ${theirs} and r.ctid = any (array(select r.ctid from ${rowsOf(table)} r where ${theirs} limit ${BATCH}))`;
  return cell.transaction((tx) => tx.run(update, [userId, ghostId]), { begin: BEGIN, signal });
}
