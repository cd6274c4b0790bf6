// SQL fragments that say whose a row is. In all of them the row is called `r` unless told otherwise.
import type { Column, Table } from '../../domain/catalog';
import { INTEGERS, type TenantTable } from '../../domain/schema';
import { quoteText } from '../postgres';

/** How a fragment spells tables and columns. */
export interface Spelling {
  table(table: Table): string;
  column(table: Table, column: Column): string;
}

const BY_NAME: Spelling = { table: (table) => table.sql, column: (_, column) => column.sql };

/** A table's own rows. One that inherits from it is a table of its own in the map. */
export function rowsOf(table: Table, spelling = BY_NAME): string {
  return `${table.partitioned ? '' : 'only '}${spelling.table(table)}`;
}

export function columnList(columns: Column[], row = 'r'): string {
  return columns.map((column) => `${row}.${column.sql}`).join(', ');
}

/** The id of a row's organization as text, or null. It costs an index lookup for each `via`. */
export function ownerOf(table: TenantTable, row = 'r', spelling = BY_NAME): string {
  const { column, parent } = table.link;
  const value = `${row}.${spelling.column(table, column)}`;
  if (!parent) return `${value}::text`;
  const above = `${row}_`;
  return `(select ${ownerOf(parent.table, above, spelling)} from ${rowsOf(parent.table, spelling)} ${above}
    where ${above}.${spelling.column(parent.table, parent.column)} = ${value})`;
}

/** Selects all of an organization's rows, in a form that the planner can drive from an index. */
export function ownedBy(table: TenantTable, organizationId: string, row = 'r'): string {
  const { column, parent } = table.link;
  if (!parent) {
    // An id may be too large for a table whose column is narrower than the root's.
    const cast = INTEGERS.includes(column.baseType) ? '::bigint' : '';
    return `${row}.${column.sql} = ${quoteText(organizationId)}${cast}`;
  }
  const above = `${row}_`;
  return `${row}.${column.sql} in (select ${above}.${parent.column.sql} from ${rowsOf(parent.table)} ${above}
    where ${ownedBy(parent.table, organizationId, above)})`;
}

/**
 * Checks the owner of rows found some other way. No index can serve it, which is the point: a destination
 * has no statistics on the newcomer, and would read all of its rows to find a few.
 */
export function belongsTo(table: TenantTable, organizationId: string, row = 'r'): string {
  return `(${ownerOf(table, row)} = ${quoteText(organizationId)}) is true`;
}

/** Some rows of one table. */
export interface Selection {
  table: TenantTable;
  where: string;
}

export function allOf(table: TenantTable, organizationId: string): Selection {
  return { table, where: ownedBy(table, organizationId) };
}
