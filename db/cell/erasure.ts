import type { TenantTable } from '../../domain/schema';
import { stateNumber } from '../../domain/states';
import { exists, type Reader } from '../postgres';

export function isBeingErased(cell: Reader, organizationId: string): Promise<boolean> {
  const query = 'select from cellwright.fences where organization_id = $1 and state = $2';
  return exists(cell, query, [organizationId, stateNumber('deletion_in_progress')]);
}

export async function countErased(
  tx: Reader,
  organizationId: string,
  table: TenantTable,
  rows: number,
): Promise<void> {
  await tx.rows(
    `insert into cellwright.erased_rows as e values ($1, $2, $3)
     on conflict (organization_id, table_name) do update set rows = e.rows + $3`,
    [organizationId, table.sql, rows],
  );
}

/** By table. */
export async function readErased(cell: Reader, organizationId: string): Promise<Record<string, number>> {
  const counts = await cell.rows<{ name: string; rows: number }>(
    'select table_name as name, rows::float8 from cellwright.erased_rows where organization_id = $1 order by 1',
    [organizationId],
  );
  return Object.fromEntries(counts.map(({ name, rows }) => [name, rows]));
}

/** All that stays is the fence, which keeps a stale process from writing the organization back. */
export async function dropRecords(cell: Reader, organizationId: string): Promise<void> {
  for (const table of ['changes', 'copy_ranges', 'erased_rows']) {
    await cell.rows(`delete from cellwright.${table} where organization_id = $1`, [organizationId]);
  }
}
