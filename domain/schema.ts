import type { Column, Table } from './catalog';

/** One way for a row to name its owner: by holding the organization's id, or by pointing at a row that has one. */
export interface Link {
  columns: Column[];
  parent?: { table: TenantTable; columns: Column[] };
  /** It applies only to the rows of one polymorphic type. */
  when?: { column: Column; value: string };
}

export interface TenantTable extends Table {
  /** The first that applies to a row, with no column null, decides. */
  links: Link[];
  /** The column with the organization's id, if that is the table's only link. */
  idColumn?: Column;
  /** The polymorphic types that the map accounts for. A row of any other would be left behind. */
  knownTypes: { column: Column; values: string[] }[];
  /** Finds a changed row again. Without a unique index it finds a group of rows, which are replaced together. */
  key: Column[];
  keyIsIndexed: boolean;
  keyIsUnique: boolean;
  /** The columns through which other tables are owned. */
  parentColumns: Column[];
  blocksDeletion: boolean;
  authors: Column[];
  signIn?: { insert: boolean; delete: boolean; update: Column[] };
}

/** A tenancy map, laid over one cell's catalog. */
export interface Schema {
  /** The root first, and every table before those that are owned through it. */
  tables: TenantTable[];
  /** Their rows are copied when a moved row refers to them, and never changed or deleted. */
  shared: Table[];
  /** Every table, with the links that the map declares among its foreign keys. */
  catalog: Table[];
  /** Unless this is empty, `tables` is incomplete. */
  problems: string[];
}

export const INTEGERS = ['smallint', 'integer', 'bigint'];
export const TEXTS = ['text', 'character varying'];
// An id is compared as text, so equal values must have equal text. That rules out numeric and citext.
export const ID_TYPES = [...INTEGERS, ...TEXTS, 'uuid'];

export function areComparable(a: Column, b: Column): boolean {
  return [[a.baseType], INTEGERS, TEXTS].some(
    (family) => family.includes(a.baseType) && family.includes(b.baseType),
  );
}

export function isTenant(table: Table): table is TenantTable {
  return 'links' in table;
}

export function rootKey(root: TenantTable): Column {
  return root.links[0]!.columns[0]!;
}

export function parentsOf({ links }: TenantTable): TenantTable[] {
  return links.flatMap(({ parent }) => parent?.table ?? []);
}

/** Every column that has a say in whose a row is. */
export function ownerColumns({ links }: Pick<TenantTable, 'links'>): Column[] {
  return [...new Set(links.flatMap(({ columns, when }) => (when ? [when.column, ...columns] : columns)))];
}

/** Tables with a key, then those owned through them, and so on. `tables` must have parents first. */
export function byDepth(tables: TenantTable[]): TenantTable[][] {
  const depths = new Map<TenantTable, number>();
  const levels: TenantTable[][] = [];
  for (const table of tables) {
    const depth = Math.max(0, ...parentsOf(table).map((parent) => (depths.get(parent) ?? 0) + 1));
    depths.set(table, depth);
    (levels[depth] ??= []).push(table);
  }
  return levels;
}
