import { rootKey, type TenantTable } from '../../domain/schema';
import { stateNumber } from '../../domain/states';
import { exists, hasCode, one, type Reader } from '../postgres';
import { ownedRows, ownerOf, rowsOf } from './ownership';

/** The ids in the root table, but for the copies that moves bring in or leave behind, and those erased. */
export async function listTenants(cell: Reader, root: TenantTable): Promise<string[]> {
  const rows = await cell.rows<{ id: string }>(`
    select ${ownerOf(root)} as id from ${rowsOf(root)} r where ${ownerOf(root)} is not null
    except select organization_id from cellwright.fences where residence <> 'home' or state = ${stateNumber('deletion_in_progress')}`);
  return rows.map((row) => row.id);
}

export function hasRows(cell: Reader, table: TenantTable, organizationId: string): Promise<boolean> {
  return exists(cell, `select from ${ownedRows(table, organizationId)}`);
}

/** How the root's key would spell this id, or undefined if it cannot hold it. */
export async function spellId(cell: Reader, root: TenantTable, id: string): Promise<string | undefined> {
  try {
    return (await one<{ id: string }>(cell, `select $1::text::${rootKey(root).type}::text as id`, [id])).id;
  } catch (error) {
    if (hasCode(error, '22', '23')) return undefined; // Bad data, or a domain's constraint.
    throw error;
  }
}

export async function highestTenantId(cell: Reader, root: TenantTable): Promise<bigint> {
  const query = `select coalesce(max(${rootKey(root).sql}), 0)::text as id from ${rowsOf(root)}`;
  return BigInt((await one<{ id: string }>(cell, query)).id);
}
