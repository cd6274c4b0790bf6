// Writing with triggers off skips foreign keys. They hold all the same if the copy equals the source, no
// reference crosses between organizations, and the destination has the common rows that the copy refers to.
import { columnOf, type Column, type ForeignKey, type Table } from '../../../domain/catalog';
import { isTenant } from '../../../domain/schema';
import { findsAny, one, quoteText, type Reader, type Session } from '../../postgres';
import { crossingProblems, describe, exitsOf, isOther, joined, ownerOrNull, type Scope } from '../boundary';
import { columnList, rowsOf, type Selection } from '../ownership';
import { anyBatch } from '../sessions';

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
  for (const { key, parent } of exitsOf(ends.schema, rows.table)) {
    problems.push(...(await keyProblems(ends, rows, key, parent, bring)));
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
