// References that cross an organization's boundary, and rows whose owner the map cannot tell.
import { columnOf, type ForeignKey, type Table } from '../../domain/catalog';
import { isTenant, type Schema, type TenantTable } from '../../domain/schema';
import { findsAny, quoteName, quoteText, type Reader } from '../postgres';
import { allOf, isUnknown, ownedBy, ownerOf, rowsOf, type Selection } from './ownership';

export interface Scope {
  schema: Schema;
  organizationId: string;
}

/** A table's foreign keys that could lead out of a row's organization, each with the table that it leads to. */
export function exitsOf({ catalog }: Schema, table: Table): { key: ForeignKey; parent: Table }[] {
  return table.foreignKeys.flatMap((key) => {
    const parent = catalog.find(({ sql }) => sql === key.parent);
    return parent && !staysWithin(key, table, parent) ? { key, parent } : [];
  });
}

function matches(key: ForeignKey, parent: Table, row: string, above: string): string {
  return key.references
    .map((name) => columnOf(parent, name))
    .map(({ sql, equals }, index) => `${above}.${sql} ${equals} ${row}.${quoteName(key.columns[index]!)}`)
    .join(' and ');
}

/** Whether the key itself makes both ends one organization's: it includes the `via` link, or the id. */
function staysWithin(key: ForeignKey, child: Table, parent: Table): boolean {
  if (!isTenant(child) || !isTenant(parent)) return false;
  const [link, ...others] = child.links;
  if (!link || link.when || others.length > 0) return false;
  const targets = link.columns.map(({ name }) => key.references[key.columns.indexOf(name)]);
  const reaches = (columns: { name: string }[] = []): boolean =>
    targets.every((target, at) => target && target === columns[at]?.name);
  if (link.parent?.table === parent && reaches(link.parent.columns)) return true;
  return !!child.idColumn && !!parent.idColumn && reaches([parent.idColumn]);
}

export function describe(table: Table, key: ForeignKey): string {
  return `${table.sql} (${key.columns.join(', ')})`;
}

export function ownerOrNull(table: Table, row: string): string {
  return isTenant(table) ? ownerOf(table, row) : 'null';
}

export function isOther(table: Table, organizationId: string, row: string): string {
  if (isTenant(table) && table.idColumn) return `${ownedBy(table, organizationId, row)} is not true`;
  return `${ownerOrNull(table, row)} is distinct from ${quoteText(organizationId)}`;
}

export function joined({ table, where }: Selection<Table>, key: ForeignKey, parent: Table): string {
  return `${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, parent, 'r', 'p')} where ${where}`;
}

export async function crossingProblems(
  cell: Reader,
  organizationId: string,
  rows: Selection<Table>,
  key: ForeignKey,
  parent: TenantTable,
): Promise<string[]> {
  const another = `${ownerOf(parent, 'p')} <> ${quoteText(organizationId)}`;
  return (await findsAny(cell, `select from ${joined(rows, key, parent)} and ${another}`))
    ? [`${describe(rows.table, key)} refers to another organization's ${parent.sql}; remove those links.`]
    : [];
}

/** References that cross the organization's boundary, from or to its rows in `table`. */
export async function boundaryProblems(scope: Scope, cell: Reader, table: TenantTable): Promise<string[]> {
  const { schema, organizationId } = scope;
  const problems = await incomingProblems(scope, cell, table);
  for (const { key, parent } of exitsOf(schema, table)) {
    if (!isTenant(parent)) continue;
    problems.push(
      ...(await crossingProblems(cell, organizationId, allOf(table, organizationId), key, parent)),
    );
  }
  return problems;
}

/** Rows that are not the organization's but refer to its rows in `parent`, and would be left dangling. */
export async function incomingProblems(
  { schema, organizationId }: Scope,
  cell: Reader,
  parent: TenantTable,
): Promise<string[]> {
  const problems: string[] = [];
  for (const child of schema.catalog) {
    for (const key of child.foreignKeys) {
      if (key.parent !== parent.sql || staysWithin(key, child, parent)) continue;
      const referring = `select from ${rowsOf(parent)} r join ${rowsOf(child)} c on ${matches(key, parent, 'c', 'r')}
        where ${ownedBy(parent, organizationId)} and ${isOther(child, organizationId, 'c')}`;
      if (await findsAny(cell, referring)) {
        problems.push(
          `${describe(child, key)} has rows that are not this organization's but refer to its ${parent.sql}; remove those links.`,
        );
      }
    }
  }
  return problems;
}

/** Polymorphic types that the map does not list. Whoever's such rows are, they would be left behind. */
export async function unknownTypes(cell: Reader, table: TenantTable, among = 'true'): Promise<string[]> {
  const problems: string[] = [];
  for (const known of table.knownTypes) {
    const query = `select distinct r.${known.column.sql}::text as type from ${rowsOf(table)} r
      where ${among} and ${isUnknown(known, 'r')} limit 10`;
    for (const { type } of await cell.rows<{ type: string }>(query)) {
      problems.push(
        `${table.sql} has rows of the type ${type}; add it to polymorphic.tables, with its table or none.`,
      );
    }
  }
  return problems;
}

/** The rows of unknown types in all of a cell's tables. */
export async function strandedRows(cell: Reader, { tables }: Schema): Promise<string[]> {
  const problems: string[] = [];
  for (const table of tables) problems.push(...(await unknownTypes(cell, table)));
  return problems;
}

/** Every organization of the cell with a row that refers to another's. */
export async function entangledOrganizations(cell: Reader, schema: Schema): Promise<Set<string>> {
  const ids = new Set<string>();
  for (const table of schema.tables) {
    for (const { key, parent } of exitsOf(schema, table)) {
      if (!isTenant(parent)) continue;
      const rows = await cell.rows<{ id: string }>(`
        select distinct ${ownerOf(table)} as id
        from ${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, parent, 'r', 'p')}
        where ${ownerOf(table)} <> ${ownerOf(parent, 'p')}`);
      for (const { id } of rows) ids.add(id);
    }
  }
  return ids;
}
