import type { TenantTable } from '../../domain/schema';
import { stateNumber } from '../../domain/states';
import { exists, type Reader } from '../postgres';
import { ownedBy, ownerOf, rowsOf } from './ownership';

/** The ids in the root table, but for the copies that moves bring in or leave behind, and those erased. */
export async function listTenants(cell: Reader, root: TenantTable): Promise<string[]> {
  const rows = await cell.rows<{ id: string }>(`
    select ${ownerOf(root)} as id from ${rowsOf(root)} r where ${ownerOf(root)} is not null
    except select organization_id from cellwright.fences where residence <> 'home' or state = ${stateNumber('deletion_in_progress')}`);
  return rows.map((row) => row.id);
}

export function hasRows(cell: Reader, table: TenantTable, organizationId: string): Promise<boolean> {
  return exists(cell, `select from ${rowsOf(table)} r where ${ownedBy(table, organizationId)}`);
}
