import { columnOf, findNamed, findTable, type Column, type Table } from './catalog';
import type { Tenancy, TenancyEntry } from './tenancy';

/** How a row names its owner: by holding the organization's id, or by pointing at a row that has an owner. */
export interface Link {
  column: Column;
  parent?: { table: TenantTable; column: Column };
}

export interface TenantTable extends Table {
  link: Link;
  /** Finds a changed row again. Without a unique index it finds a group of rows, which are replaced together. */
  key: Column[];
  keyIsIndexed: boolean;
  keyIsUnique: boolean;
  /** The columns through which other tables are owned. */
  parentColumns: Column[];
  blocksDeletion: boolean;
  signIn?: { insert: boolean; delete: boolean; update: Column[] };
}

/** A tenancy map, laid over one cell's catalog. */
export interface Schema {
  /** The root first, and every table before those that are owned through it. */
  tables: TenantTable[];
  catalog: Table[];
  /** Unless this is empty, `tables` is incomplete. */
  problems: string[];
}

export const INTEGERS = ['smallint', 'integer', 'bigint'];
// An id is compared as text, so equal values must have equal text. That rules out numeric and citext.
const ID_TYPES = [...INTEGERS, 'uuid', 'text', 'character varying'];
const SMALL_TYPES = [...INTEGERS, 'uuid', 'date', 'timestamp with time zone', 'timestamp without time zone'];

class MapProblem extends Error {}

export function resolveSchema(tenancy: Tenancy, catalog: Table[]): Schema {
  const problems: string[] = [];
  const entries = matchEntries(tenancy, catalog, problems);
  const resolved = new Map<Table, TenantTable | null>();
  const tables: TenantTable[] = [];

  function resolve(table: Table, descendants: Table[]): TenantTable | null {
    const mapped = entries.get(table);
    if (!mapped || typeof mapped.entry === 'string') return null;
    if (!resolved.has(table)) {
      try {
        const link = linkOf(table, mapped.entry, [...descendants, table]);
        const { blocksDeletion = false, signIn: declared } = mapped.entry;
        const signIn = declared && {
          ...declared,
          update: declared.update.map((name) => namedColumn(table, name)),
        };
        const tenant = link && {
          ...table,
          ...keyOf(table, link),
          link,
          parentColumns: [],
          blocksDeletion,
          signIn,
        };
        resolved.set(table, tenant);
        if (tenant) tables.push(tenant);
      } catch (error) {
        if (!(error instanceof MapProblem)) throw error;
        resolved.set(table, null);
        problems.push(`${mapped.at}: ${error.message}`);
      }
    }
    return resolved.get(table) ?? null;
  }

  function linkOf(table: Table, entry: Exclude<TenancyEntry, string>, chain: Table[]): Link | null {
    if ('key' in entry) return { column: idColumn(table, entry.key) };

    const column = namedColumn(table, entry.via.column);
    const target = findTable(catalog, entry.via.table);
    if (!target) throw new MapProblem(`there is no table ${entry.via.table}; correct via.table.`);
    if (chain.includes(target))
      throw new MapProblem(`its via chain loops at ${target.sql}; end it at a key.`);
    if (typeof entries.get(target)?.entry === 'string') {
      throw new MapProblem(`${target.sql} belongs to no organization; choose a parent that does.`);
    }
    const references = referencedColumn(table, column, target, entry.via.references);
    const parent = resolve(target, chain);
    if (!parent) return null; // The parent's own problem has been reported.
    if (!parent.parentColumns.includes(references)) parent.parentColumns.push(references);
    return { column, parent: { table: parent, column: references } };
  }

  for (const table of entries.keys()) resolve(table, []);
  return { tables, catalog, problems };
}

function matchEntries(
  tenancy: Tenancy,
  catalog: Table[],
  problems: string[],
): Map<Table, { at: string; entry: TenancyEntry }> {
  const entries = new Map<Table, { at: string; entry: TenancyEntry }>();
  const listed = [
    { at: 'root', name: tenancy.root.table, entry: { key: tenancy.root.key } },
    ...Object.entries(tenancy.tables).map(([name, entry]) => ({ at: `tables.${name}`, name, entry })),
  ];
  for (const { at, name, entry } of listed) {
    const table = findTable(catalog, name);
    const earlier = table && entries.get(table);
    if (!table) problems.push(`${at}: there is no table ${name}; correct the name or remove the entry.`);
    else if (earlier) problems.push(`${at}: ${table.sql} is already mapped at ${earlier.at}; remove one.`);
    else entries.set(table, { at, entry });
  }
  for (const table of catalog) {
    if (entries.has(table) || table.schema === 'cellwright') continue;
    problems.push(`tables: ${table.sql} is not in the map; add it with key, via, reference or local.`);
  }
  return entries;
}

function namedColumn(table: Table, typed: string): Column {
  const column = findNamed(table.columns, typed, ({ name }) => name);
  if (!column) throw new MapProblem(`${table.sql} has no column ${typed}; correct the name.`);
  return column;
}

function idColumn(table: Table, typed: string): Column {
  const column = namedColumn(table, typed);
  if (ID_TYPES.includes(column.baseType)) return column;
  throw new MapProblem(`${column.sql} is ${column.type}; name a column of an integer, uuid or text type.`);
}

function referencedColumn(child: Table, column: Column, parent: Table, typed: string | undefined): Column {
  const foreignKey = child.foreignKeys.find(
    (key) => key.parent === parent.sql && isOnly(key.columns, column),
  );
  const primaryKey = parent.indexes.find((index) => index.primary && index.columns.length === 1);
  const name = typed ?? foreignKey?.references[0] ?? primaryKey?.columns[0];
  if (!name) throw new MapProblem(`${parent.sql} has no one-column primary key; add via.references.`);
  const references = namedColumn(parent, name);
  if (parent.indexes.some((index) => index.unique && isOnly(index.columns, references))) return references;
  throw new MapProblem(
    `${references.sql} of ${parent.sql} is not unique; set via.references to a column that is.`,
  );
}

function isOnly(names: string[], column: Column): boolean {
  return names.length === 1 && names[0] === column.name;
}

function keyOf(table: Table, link: Link): Pick<TenantTable, 'key' | 'keyIsIndexed' | 'keyIsUnique'> {
  const unique = table.indexes
    .toSorted((a, b) => Number(b.primary) - Number(a.primary))
    .filter((index) => index.unique)
    .map((index) => index.columns.map((name) => columnOf(table, name)))
    .find((columns) => columns.every((column) => column.notNull));
  if (unique) return { key: unique, keyIsIndexed: true, keyIsUnique: true };

  const key = table.columns.filter(
    (column) => column === link.column || (column.notNull && SMALL_TYPES.includes(column.baseType)),
  );
  const selective = key.filter((column) => column !== link.column || link.parent).map(({ name }) => name);
  const keyIsIndexed = table.indexes.some((index) => selective.includes(index.columns[0] ?? ''));
  return { key, keyIsIndexed, keyIsUnique: false };
}

/** Tables with a key, then those owned through them, and so on. */
export function byDepth(tables: TenantTable[]): TenantTable[][] {
  const depthOf = ({ link }: TenantTable): number => (link.parent ? 1 + depthOf(link.parent.table) : 0);
  const levels: TenantTable[][] = [];
  for (const table of tables) (levels[depthOf(table)] ??= []).push(table);
  return levels;
}
