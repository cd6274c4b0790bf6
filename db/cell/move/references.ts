// Writing with triggers off skips foreign keys. They hold all the same if the copy equals the source, no
// reference crosses between organizations, and the destination has the common rows that the copy refers to.
import { columnOf, type Column, type ForeignKey, type Table } from '../../../domain/catalog';
import { isTenant, type Schema, type TenantTable } from '../../../domain/schema';
import { findsAny, one, quoteName, quoteText, type Reader, type Session } from '../../postgres';
import { allOf, columnList, isUnknown, ownedBy, ownerOf, rowsOf, type Selection } from '../ownership';
import { anyBatch } from '../sessions';
import type { Route } from './transfer';

type Scope = Pick<Route, 'schema' | 'organizationId'>;

/** Some rows of no organization, by a JSON array of their values in `columns`. */
export interface Wanted {
  table: Table;
  columns: Column[];
  keys: string;
}

export interface Ends extends Scope {
  source: Session;
  destination: Reader;
}

/** Supplies shared rows that the destination lacks, or says why it cannot. */
export type Bring = (wanted: Wanted) => Promise<string[]>;

function parentOf(schema: Schema, key: ForeignKey): Table | undefined {
  return schema.catalog.find((table) => table.sql === key.parent);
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

function describe(table: Table, key: ForeignKey): string {
  return `${table.sql} (${key.columns.join(', ')})`;
}

function ownerOrNull(table: Table, row: string): string {
  return isTenant(table) ? ownerOf(table, row) : 'null';
}

function isOther(table: Table, organizationId: string, row: string): string {
  if (isTenant(table) && table.idColumn) return `${ownedBy(table, organizationId, row)} is not true`;
  return `${ownerOrNull(table, row)} is distinct from ${quoteText(organizationId)}`;
}

/** A FROM item `k` with a row for each key. */
export function keysOf({ columns, keys }: Wanted): string {
  const fields = columns.map(({ sql, type }) => `${sql} ${type}`).join(', ');
  return `jsonb_to_recordset(${quoteText(keys)}) k(${fields})`;
}

/** Those of the wanted rows that a cell does not have, if any. */
export async function lacking(cell: Reader, wanted: Wanted): Promise<Wanted | undefined> {
  const same = wanted.columns.map(({ sql, equals }) => `p.${sql} ${equals} k.${sql}`).join(' and ');
  const { keys } = await one<{ keys: string | null }>(
    cell,
    `select jsonb_agg(k.*)::text as keys from ${keysOf(wanted)} where not exists (
       select from ${rowsOf(wanted.table)} p where ${same} and ${ownerOrNull(wanted.table, 'p')} is null)`,
  );
  return keys ? { ...wanted, keys } : undefined;
}

/** What these rows refer to that the destination would lack. */
export async function outgoingProblems(ends: Ends, rows: Selection<Table>, bring: Bring): Promise<string[]> {
  const problems: string[] = [];
  for (const key of rows.table.foreignKeys) {
    const parent = parentOf(ends.schema, key);
    if (parent && !staysWithin(key, rows.table, parent)) {
      problems.push(...(await keyProblems(ends, rows, key, parent, bring)));
    }
  }
  return problems;
}

function joined({ table, where }: Selection<Table>, key: ForeignKey, parent: Table): string {
  return `${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, parent, 'r', 'p')} where ${where}`;
}

async function crossingProblems(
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
  for (const key of table.foreignKeys) {
    const parent = parentOf(schema, key);
    if (!parent || !isTenant(parent) || staysWithin(key, table, parent)) continue;
    problems.push(
      ...(await crossingProblems(cell, organizationId, allOf(table, organizationId), key, parent)),
    );
  }
  return problems;
}

async function keyProblems(
  { schema, organizationId, source, destination }: Ends,
  { table, where }: Selection<Table>,
  key: ForeignKey,
  parent: Table,
  bring: Bring,
): Promise<string[]> {
  const referring = joined({ table, where }, key, parent);
  if (isTenant(parent)) {
    if (!(await findsAny(source, `select from ${referring} and ${isOther(parent, organizationId, 'p')}`)))
      return [];
    const crossing = await crossingProblems(source, organizationId, { table, where }, key, parent);
    if (crossing.length > 0) return crossing;
  }

  const columns = key.references.map((name) => columnOf(parent, name));
  const needed = `select distinct ${columnList(columns, 'p')} from ${referring} and ${ownerOrNull(parent, 'p')} is null`;
  const refusal = `${describe(table, key)} refers to rows of ${parent.sql} that the destination lacks; add them there.`;
  let problems: string[] = [];
  await anyBatch(source, needed, async (keys) => {
    const missing = await lacking(destination, { table: parent, columns, keys });
    if (missing) problems = schema.shared.includes(parent) ? await bring(missing) : [refusal];
    return problems.length > 0;
  });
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
    for (const key of table.foreignKeys) {
      const parent = parentOf(schema, key);
      if (!parent || !isTenant(parent) || staysWithin(key, table, parent)) continue;
      const rows = await cell.rows<{ id: string }>(`
        select distinct ${ownerOf(table)} as id
        from ${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, parent, 'r', 'p')}
        where ${ownerOf(table)} <> ${ownerOf(parent, 'p')}`);
      for (const { id } of rows) ids.add(id);
    }
  }
  return ids;
}
