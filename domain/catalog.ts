/** What PostgreSQL says of a cell's tables. Every `sql` is quoted and qualified, ready for a statement. */
export interface Column {
  name: string;
  sql: string;
  attnum: number;
  type: string;
  /** The type beneath a domain, without a length. */
  baseType: string;
  /** Its type's equality operator, qualified if an extension such as citext brings it. */
  equals: string;
  notNull: boolean;
  generated: boolean;
  /** Whether its binary form means the same in another cluster. */
  portable: boolean;
  enumLabels: string[];
}

export interface ForeignKey {
  name: string;
  columns: string[];
  parent: string;
  references: string[];
}

/** A unique or exclusion index: two rows conflict if every operator holds between their expressions. */
export interface Exclusion {
  name: string;
  expressions: string[];
  types: string[];
  operators: string[];
  predicate: string | null;
  nullsConflict: boolean;
  /** Enforced by a trigger, and so not while we write with triggers off. */
  deferrable: boolean;
}

export interface Index {
  /** The leading plain columns. */
  columns: string[];
  unique: boolean;
  primary: boolean;
}

export interface Trigger {
  name: string;
  /** The table or partition that it is on. */
  relation: string;
  function: string;
  /** O: ordinary sessions. R: replica sessions. A: always. D: disabled. */
  enabled: string;
}

export interface Table {
  schema: string;
  name: string;
  sql: string;
  oid: number;
  partitioned: boolean;
  partitionKey: string[];
  /** At every depth. */
  partitions: string[];
  columns: Column[];
  indexes: Index[];
  exclusions: Exclusion[];
  foreignKeys: ForeignKey[];
  triggers: Trigger[];
  checks: { name: string; definition: string }[];
  /** Rules that apply even while we write with triggers off. */
  unavoidableRules: string[];
  ownedByUs: boolean;
  hidesRows: boolean;
}

/** As against one of Cellwright's own. */
export const isApplications = ({ schema }: Table): boolean => schema !== 'cellwright';

/** Finds a name as people type it: quoted or not, and in another letter case where that is unambiguous. */
export function findNamed<T>(items: T[], typed: string, nameOf: (item: T) => string): T | undefined {
  const wanted = typed.replace(/"((?:[^"]|"")*)"/g, (_, inner: string) => inner.replaceAll('""', '"'));
  const exact = items.find((item) => nameOf(item) === wanted);
  if (exact) return exact;
  const alike = items.filter((item) => nameOf(item).toLowerCase() === wanted.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

const qualified = (table: Table): string => `${table.schema}.${table.name}`;
// A map looks up each of its entries, which would otherwise take a pass over the catalog each.
const indexes = new WeakMap<Table[], Map<string, Table[]>>();
const folded = (name: string): string => name.replaceAll('"', '').toLowerCase();

export function findTable<T extends Table>(tables: T[], typed: string): T | undefined {
  const index = indexes.get(tables) ?? new Map<string, Table[]>();
  if (!indexes.has(tables)) {
    for (const table of tables) {
      const key = folded(qualified(table));
      index.set(key, [...(index.get(key) ?? []), table]);
    }
    indexes.set(tables, index);
  }
  const find = (name: string): T | undefined =>
    findNamed((index.get(folded(name)) ?? []) as T[], name, qualified);
  return find(typed) ?? find(`public.${typed}`);
}

export function columnOf(table: Table, name: string): Column {
  const column = table.columns.find((candidate) => candidate.name === name);
  if (!column) throw new Error(`${table.sql} has no column ${name}.`);
  return column;
}
