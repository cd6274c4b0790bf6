import type { TenantTable } from '../../domain/schema';
import { exists, type Reader } from '../postgres';
import { ownedBy, rowsOf } from './ownership';

// A hash bound names its table by oid, which means nothing in another cell. The copy finds a gap among those.
const HASH_BOUND = /satisfies_hash_partition\([^()]*\)/g;

/** For each place that can hold a table's rows, the condition on them. */
async function readBounds(cell: Reader, table: TenantTable): Promise<string[]> {
  const rows = await cell.rows<{ bound: string }>(
    `select coalesce(pg_get_partition_constraintdef(relid), 'true') as bound from pg_partition_tree($1) where isleaf
     union select 'true' from pg_class where oid = $1::regclass and relkind = 'r'`,
    [table.sql],
  );
  return rows.map(({ bound }) => bound.replace(HASH_BOUND, 'true'));
}

/** Goes by bounds, not names, and reads no rows where the cells agree. */
export async function partitionProblems(
  source: Reader,
  destination: Reader,
  table: TenantTable,
  organizationId: string,
): Promise<string[]> {
  if (!table.partitioned) return [];
  const [ours, theirs] = await Promise.all([readBounds(source, table), readBounds(destination, table)]);
  if (ours.every((bound) => theirs.includes(bound))) return [];
  const homeless = `select from ${rowsOf(table)} r
    where ${ownedBy(table, organizationId)} and (${['false', ...theirs].join(' or ')}) is not true`;
  if (!(await exists(source, homeless))) return [];
  return [
    `${table.sql} has rows that fit no partition on the destination; create the source's partitions there.`,
  ];
}
