// The change log. A round holds the same entries in both cells, so one predicate finds its rows in each.
import type { Link, TenantTable } from '../../../domain/schema';
import { one, quoteText, type Reader } from '../../postgres';
import { applies, belongsTo, columnList, ownedBy, pointsAt, rowsOf, type Selection } from '../ownership';

export const LOG = 'cellwright.changes';

export function entriesOf(organizationId: string): string {
  return `${LOG} c where c.organization_id = ${quoteText(organizationId)}`;
}

export function entriesFor(table: TenantTable, organizationId: string): string {
  return `${entriesOf(organizationId)} and c.table_name = ${quoteText(table.sql)}`;
}

/** Whether a row has an entry, whoever's it is. `entries` is at least their number; `kinds` narrows them. */
export function hasEntry(
  table: TenantTable,
  organizationId: string,
  entries: number,
  kinds = 'true',
): string {
  if (table.key.length === 0) return 'true';
  const fields = table.key.map((column, index) => `f${index + 1} ${column.type}`).join(', ');
  // The log's statistics are never current. The limit keeps the planner from expecting many more.
  const keys = `select c.key from ${entriesFor(table, organizationId)} and ${kinds} limit ${entries}`;
  return `(${columnList(table.key)}) in (select k.* from (${keys}) entry, jsonb_to_record(entry.key) k(${fields}))`;
}

/** The organization's rows that have an entry. */
export function logged(
  table: TenantTable,
  organizationId: string,
  entries: number,
  kinds?: string,
): Selection {
  const match = hasEntry(table, organizationId, entries, kinds);
  return {
    table,
    where: table.keyIsIndexed
      ? `${match} and ${belongsTo(table, organizationId)}`
      : `${ownedBy(table, organizationId)} and (${match}) is true`,
  };
}

/** Log entries for the rows of `child` that point at these parents by this link. */
export function entriesBeneath(
  child: TenantTable,
  link: Link,
  parents: Selection,
  organizationId: string,
): string {
  return `select ${quoteText(organizationId)}::text, ${quoteText(child.sql)}::text,
      to_jsonb(row(${columnList(child.key, 'child')})), 'family'::text
    from ${rowsOf(child)} child
    where ${applies(child, link, 'child')} and exists (
      select from ${rowsOf(parents.table)} r where ${pointsAt(child, link, 'child', 'r')} and ${parents.where})`;
}

export interface Backlog {
  changes: number;
  /**
   * A row has changed owner. A transaction that saw its old owner may yet commit an unlogged write to a
   * descendant, so today's writers must end before the round that looks at it for the last time.
   */
  handed: boolean;
}

export function readBacklog(cell: Reader, organizationId: string): Promise<Backlog> {
  return one(
    cell,
    `select count(*)::int as changes, coalesce(bool_or(kind = 'handed'), false) as handed
     from ${entriesOf(organizationId)}`,
  );
}

/** Drops what a capture left behind. Run late, during another move's capture, it drops nothing. */
export async function clearChanges(cell: Reader, organizationId: string): Promise<void> {
  await cell.rows(`delete from ${entriesOf(organizationId)} and not exists (
    select from cellwright.gates where organization_id = c.organization_id and gate = 'capturing')`);
}
