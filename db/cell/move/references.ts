// Writing with triggers off skips foreign keys. They hold all the same if the copy equals the source, no
// reference crosses between organizations, and the destination has the shared rows that the copy refers to.
import { columnOf, type ForeignKey, type Table } from '../../../domain/catalog';
import type { Schema, TenantTable } from '../../../domain/schema';
import { exists, quoteName, quoteText, type Reader, type Session } from '../../postgres';
import { columnList, ownedBy, ownerOf, rowsOf, type Selection } from '../ownership';
import { anyBatch } from '../sessions';
import type { Route } from './transfer';

type Scope = Pick<Route, 'schema' | 'organizationId'>;

function tenantTable(schema: Schema, sql: string): TenantTable | undefined {
  return schema.tables.find((table) => table.sql === sql);
}

function matches(key: ForeignKey, child: string, parent: string): string {
  const side = (row: string, names: string[]): string =>
    names.map((name) => `${row}.${quoteName(name)}`).join(', ');
  return `(${side(child, key.columns)}) = (${side(parent, key.references)})`;
}

/** Whether the key itself makes both ends one organization's: it is the `via` link, or includes the id. */
function staysWithin(key: ForeignKey, child: TenantTable, parent: TenantTable): boolean {
  const { column, parent: via } = child.link;
  const target = key.references[key.columns.indexOf(column.name)];
  if (via?.table === parent && target === via.column.name) return true;
  return via?.table === parent.link.parent?.table && target === parent.link.column.name;
}

function describe(table: Table, key: ForeignKey): string {
  return `${table.sql} (${key.columns.join(', ')})`;
}

/** What these rows refer to that the destination would lack. */
export async function outgoingProblems(
  { schema, organizationId }: Scope,
  source: Session,
  destination: Reader,
  { table, where }: Selection,
): Promise<string[]> {
  const problems: string[] = [];
  for (const key of table.foreignKeys) {
    const tenant = tenantTable(schema, key.parent);
    const parent = tenant ?? schema.catalog.find((other) => other.sql === key.parent);
    if (!parent || (tenant && staysWithin(key, table, tenant))) continue;

    const referring = `${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, 'r', 'p')} where ${where}`;
    if (tenant) {
      const owner = ownerOf(tenant, 'p');
      if (!(await exists(source, `select from ${referring} and ${isOther(tenant, organizationId, 'p')}`)))
        continue;
      if (await exists(source, `select from ${referring} and ${owner} <> ${quoteText(organizationId)}`)) {
        problems.push(
          `${describe(table, key)} refers to another organization's ${parent.sql}; remove those links.`,
        );
        continue;
      }
    }
    const shared = `${referring} and ${tenant ? ownerOf(tenant, 'p') : 'null'} is null`;
    if (await lacksAny(source, destination, parent, key, shared, tenant)) {
      problems.push(
        `${describe(table, key)} refers to rows of ${parent.sql} that the destination lacks; add them there.`,
      );
    }
  }
  return problems;
}

function isOther(table: TenantTable, organizationId: string, row: string): string {
  if (table.link.parent) return `${ownerOf(table, row)} is distinct from ${quoteText(organizationId)}`;
  return `(${ownedBy(table, organizationId, row)}) is not true`;
}

function lacksAny(
  source: Session,
  destination: Reader,
  parent: Table,
  key: ForeignKey,
  referred: string,
  tenant: TenantTable | undefined,
): Promise<boolean> {
  const columns = key.references.map((name) => columnOf(parent, name));
  const fields = columns.map((column) => `${column.sql} ${column.type}`).join(', ');
  const missing = `select from jsonb_to_recordset($1) k(${fields}) where not exists (
    select from ${rowsOf(parent)} p where (${columnList(columns, 'p')}) = (${columnList(columns, 'k')})
      and ${tenant ? ownerOf(tenant, 'p') : 'null'} is null)`;
  const needed = `select distinct ${columnList(columns, 'p')} from ${referred}`;
  return anyBatch(source, needed, (batch) => exists(destination, missing, [batch]));
}

/** Rows that are not the organization's but refer to its rows in `parent`, and would be left dangling. */
export async function incomingProblems(
  { schema, organizationId }: Scope,
  cell: Reader,
  parent: TenantTable,
): Promise<string[]> {
  const problems: string[] = [];
  for (const child of schema.catalog) {
    const tenant = tenantTable(schema, child.sql);
    for (const key of child.foreignKeys) {
      if (key.parent !== parent.sql || (tenant && staysWithin(key, tenant, parent))) continue;
      const referring = `select from ${rowsOf(parent)} r join ${rowsOf(child)} c on ${matches(key, 'c', 'r')}
        where ${ownedBy(parent, organizationId)} and ${tenant ? isOther(tenant, organizationId, 'c') : 'true'}`;
      if (await exists(cell, referring)) {
        problems.push(
          `${describe(child, key)} has rows that are not this organization's but refer to its ${parent.sql}; remove those links.`,
        );
      }
    }
  }
  return problems;
}

/** Every organization of the cell with a row that refers to another's. */
export async function entangledOrganizations(cell: Reader, schema: Schema): Promise<Set<string>> {
  const ids = new Set<string>();
  for (const table of schema.tables) {
    for (const key of table.foreignKeys) {
      const parent = tenantTable(schema, key.parent);
      if (!parent || staysWithin(key, table, parent)) continue;
      const rows = await cell.rows<{ id: string }>(`
        select distinct ${ownerOf(table)} as id
        from ${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, 'r', 'p')}
        where ${ownerOf(table)} <> ${ownerOf(parent, 'p')}`);
      for (const { id } of rows) ids.add(id);
    }
  }
  return ids;
}
