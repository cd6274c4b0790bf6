// Writing with triggers off skips foreign keys. They hold all the same if the copy equals the source, no
// reference crosses between organizations, and the destination has the common rows that the copy refers to.
import { columnOf, type ForeignKey, type Table } from '../../../domain/catalog';
import { isTenant, type Schema, type TenantTable } from '../../../domain/schema';
import { exists, one, quoteName, quoteText, type Reader, type Session } from '../../postgres';
import { columnList, ownedBy, ownerOf, rowsOf, type Selection } from '../ownership';
import { anyBatch, writing } from '../sessions';
import { copyRows, type Route } from './transfer';

type Scope = Pick<Route, 'schema' | 'organizationId'>;

/** Both ends of a check. Without a route it changes nothing, and takes it that shared rows can be brought. */
export interface Ends extends Scope {
  source: Session;
  destination: Reader;
  route?: Route;
  /** The transaction that is bringing shared rows, once there is one. */
  bringing?: Session;
}

function parentOf(schema: Schema, key: ForeignKey): Table | undefined {
  return schema.catalog.find((table) => table.sql === key.parent);
}

function matches(key: ForeignKey, child: string, parent: string): string {
  const side = (row: string, names: string[]): string =>
    names.map((name) => `${row}.${quoteName(name)}`).join(', ');
  return `(${side(child, key.columns)}) = (${side(parent, key.references)})`;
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

/** What these rows refer to that the destination would lack. Missing shared rows are brought over. */
export async function outgoingProblems(ends: Ends, { table, where }: Selection<Table>): Promise<string[]> {
  const { schema, organizationId, source } = ends;
  const problems: string[] = [];
  for (const key of table.foreignKeys) {
    const parent = parentOf(schema, key);
    if (!parent || staysWithin(key, table, parent)) continue;

    const referring = `${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, 'r', 'p')} where ${where}`;
    if (isTenant(parent)) {
      if (!(await exists(source, `select from ${referring} and ${isOther(parent, organizationId, 'p')}`)))
        continue;
      if (
        await exists(
          source,
          `select from ${referring} and ${ownerOf(parent, 'p')} <> ${quoteText(organizationId)}`,
        )
      ) {
        problems.push(
          `${describe(table, key)} refers to another organization's ${parent.sql}; remove those links.`,
        );
        continue;
      }
    }
    const isShared = schema.shared.includes(parent);
    if (isShared && !ends.route) continue;

    const columns = key.references.map((name) => columnOf(parent, name));
    const keysIn = (json: string): string =>
      `jsonb_to_recordset(${json}) k(${columns.map(({ sql, type }) => `${sql} ${type}`).join(', ')})`;
    const lacking = async (destination: Reader, batch: string): Promise<Selection<Table> | undefined> => {
      const { keys } = await one<{ keys: string | null }>(
        destination,
        `select jsonb_agg(k)::text as keys from ${keysIn('$1')} where not exists (
           select from ${rowsOf(parent)} p where (${columnList(columns, 'p')}) = (${columnList(columns, 'k')})
             and ${ownerOrNull(parent, 'p')} is null)`,
        [batch],
      );
      return keys
        ? { table: parent, where: `(${columnList(columns)}) in (select * from ${keysIn(quoteText(keys))})` }
        : undefined;
    };
    const needed = `select distinct ${columnList(columns, 'p')} from ${referring} and ${ownerOrNull(parent, 'p')} is null`;
    await anyBatch(source, needed, async (batch) => {
      if (!(await lacking(ends.destination, batch))) return false;
      const refusal = `${describe(table, key)} refers to rows of ${parent.sql} that the destination lacks; add them there.`;
      problems.push(...(isShared ? await bringShared(ends, (tx) => lacking(tx, batch)) : [refusal]));
      return problems.length > 0;
    });
  }
  return problems;
}

/** Copies shared rows, and those that they refer to in turn, in a transaction of their own. */
async function bringShared(
  ends: Ends,
  lacking: (tx: Reader) => Promise<Selection<Table> | undefined>,
): Promise<string[]> {
  const bring = async (tx: Session): Promise<string[]> => {
    const rows = await lacking(tx);
    if (!rows) return [];
    await copyRows(ends.source, tx, rows);
    return outgoingProblems({ ...ends, destination: tx, bringing: tx }, rows);
  };
  if (ends.bringing) return bring(ends.bringing);
  return writing(ends.route!.destination, async (tx) => {
    // Two moves may need the same rows.
    await tx.run(`select pg_advisory_xact_lock(hashtext('cellwright shared rows')); savepoint bringing`);
    const problems = await bring(tx);
    if (problems.length > 0) await tx.run('rollback to bringing');
    return problems;
  });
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
      const referring = `select from ${rowsOf(parent)} r join ${rowsOf(child)} c on ${matches(key, 'c', 'r')}
        where ${ownedBy(parent, organizationId)} and ${isOther(child, organizationId, 'c')}`;
      if (await exists(cell, referring)) {
        problems.push(
          `${describe(child, key)} has rows that are not this organization's but refer to its ${parent.sql}; remove those links.`,
        );
      }
    }
  }
  return problems;
}

/** Polymorphic types that the map does not list. Whoever's such rows are, they would be left behind. */
export async function unknownTypes(cell: Reader, table: TenantTable): Promise<string[]> {
  const problems: string[] = [];
  for (const { column, values } of table.knownTypes) {
    const query = `select distinct r.${column.sql}::text as type from ${rowsOf(table)} r where r.${column.sql}::text <> all ($1) limit 10`;
    for (const { type } of await cell.rows<{ type: string }>(query, [values])) {
      problems.push(
        `${table.sql} has rows of the type ${type}; add it to polymorphic.tables, with its table or none.`,
      );
    }
  }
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
        from ${rowsOf(table)} r join ${rowsOf(parent)} p on ${matches(key, 'r', 'p')}
        where ${ownerOf(table)} <> ${ownerOf(parent, 'p')}`);
      for (const { id } of rows) ids.add(id);
    }
  }
  return ids;
}
