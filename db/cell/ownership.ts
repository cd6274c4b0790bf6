// SQL fragments that say whose a row is. In all of them the row is called `r` unless told otherwise.
import type { Column, Table } from '../../domain/catalog';
import { areComparable, INTEGERS, TEXTS, type Link, type TenantTable } from '../../domain/schema';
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

/** Whether a link has anything to say of a row. Never null. */
export function applies(table: Table, { columns, when }: Link, row: string, spelling = BY_NAME): string {
  const tests = columns.map((column) => `${row}.${spelling.column(table, column)} is not null`);
  if (when)
    tests.push(
      `${row}.${spelling.column(table, when.column)}::text is not distinct from ${quoteText(when.value)}`,
    );
  return `(${tests.join(' and ')})`;
}

/** Whether a row's polymorphic type is one that the map does not list. */
export function isUnknown({ column, values }: TenantTable['knownTypes'][number], row: string): string {
  return `${row}.${column.sql}::text not in (${values.map(quoteText).join(', ')})`;
}

/** A link's values in a row, in types that its parent's index can look up. No value makes the casts fail. */
function pointer(table: Table, { columns, parent }: Link, row: string, spelling = BY_NAME): string[] {
  return columns.map((column, index) => {
    const value = `${row}.${spelling.column(table, column)}`;
    const target = parent?.columns[index] ?? column;
    if (areComparable(column, target)) return value;
    if (TEXTS.includes(target.baseType)) return `${value}::text`;
    const [pattern, type] =
      target.baseType === 'uuid'
        ? ['^[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$', 'uuid']
        : ['^-?[0-9]{1,19}$', 'bigint'];
    const fits = type === 'uuid' ? 'true' : `abs(${value}::text::numeric) <= 9223372036854775807`;
    return `case when ${value}::text !~* '${pattern}' then null when ${fits} then ${value}::text::${type} end`;
  });
}

/**
 * Whether `row` points at `above` by this link. Operators are qualified, since a trigger's search path would
 * compare citext as text, and so find no owner for a pointer in another letter case.
 */
export function pointsAt(table: Table, link: Link, row: string, above: string, spelling = BY_NAME): string {
  const { table: parent, columns } = link.parent!;
  const values = pointer(table, link, row, spelling);
  return columns
    .map((column, index) => `${above}.${spelling.column(parent, column)} ${column.equals} ${values[index]}`)
    .join(' and ');
}

/** The id of a row's organization as text, or null. It costs an index lookup for each `via`. */
export function ownerOf(table: TenantTable, row = 'r', spelling = BY_NAME): string {
  const through = (link: Link): string => {
    if (!link.parent) return `${pointer(table, link, row, spelling)[0]}::text`;
    const parent = link.parent.table;
    const above = `${row}_`;
    // The limit is for a partitioned parent, where nothing enforces that the key is unique.
    return `(select ${ownerOf(parent, above, spelling)} from ${rowsOf(parent, spelling)} ${above}
      where ${pointsAt(table, link, row, above, spelling)} limit 1)`;
  };
  const [only, ...others] = table.links;
  if (only && !only.when && others.length === 0) return through(only);
  return `(case ${table.links.map((link) => `when ${applies(table, link, row, spelling)} then ${through(link)}`).join(' ')} end)`;
}

/** Selects all of an organization's rows, in a form that the planner can drive from an index. */
export function ownedBy(table: TenantTable, organizationId: string, row = 'r'): string {
  const through = (link: Link): string => {
    if (!link.parent) {
      // An id may be too large for a table whose column is narrower than the root's.
      const cast = INTEGERS.includes(link.columns[0]!.baseType) ? '::bigint' : '';
      return `${pointer(table, link, row)[0]} = ${quoteText(organizationId)}${cast}`;
    }
    const parent = link.parent.table;
    const above = `${row}_`;
    return `exists (select from ${rowsOf(parent)} ${above}
      where ${pointsAt(table, link, row, above)} and ${ownedBy(parent, organizationId, above)})`;
  };
  const ways = table.links.map((link, index) => {
    const overruling = table.links
      .slice(0, index)
      .filter(({ when }) => !when || when.column !== link.when?.column);
    const conditions = [...overruling.map((earlier) => `not ${applies(table, earlier, row)}`), through(link)];
    return (link.when ? [applies(table, link, row), ...conditions] : conditions).join(' and ');
  });
  return `(${ways.join(' or ')})`;
}

/** What follows FROM to read all of an organization's rows. Further conditions may be added with AND. */
export function ownedRows(table: TenantTable, organizationId: string): string {
  return `${rowsOf(table)} r where ${ownedBy(table, organizationId)}`;
}

/**
 * Checks the owner of rows found some other way. No index can serve it, which is the point: a destination
 * has no statistics on the newcomer, and would read all of its rows to find a few.
 */
export function belongsTo(table: TenantTable, organizationId: string, row = 'r'): string {
  return `(${ownerOf(table, row)} = ${quoteText(organizationId)}) is true`;
}

/** Some rows of one table. */
export interface Selection<Of extends Table = TenantTable> {
  table: Of;
  where: string;
}

export function allOf(table: TenantTable, organizationId: string): Selection {
  return { table, where: ownedBy(table, organizationId) };
}
