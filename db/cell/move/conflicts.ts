import type { Exclusion, Table } from '../../../domain/catalog';
import { INTEGERS, type TenantTable } from '../../../domain/schema';
import { exists, findsAny, one, quoteText, type Reader, type Session } from '../../postgres';
import { belongsTo, ownedBy, rowsOf, type Selection } from '../ownership';
import { anyBatch } from '../sessions';

const IDS_AT_ONCE = 50_000;

/** The constrained values of some rows, as k1, k2 and so on. */
function valuesOf(rule: Exclusion, { table, where }: Selection<Table>, extra = ''): string {
  const values = rule.expressions.map((expression, index) => `${expression} as k${index + 1}`);
  return `select ${values.join(', ')}${extra} from ${rowsOf(table)} r where ${where} and ${rule.predicate ?? 'true'}`;
}

/** The rows that conflict with the values in `k`. Index expressions name bare columns, which mean `r` here. */
function rivalsOf(rule: Exclusion, table: Table): string {
  const tests = rule.expressions.map((expression, index) => {
    const value = `k.k${index + 1}`;
    const bothNull = rule.nullsConflict ? ` or (${expression}) is null and ${value} is null` : '';
    return `((${expression}) ${rule.operators[index]} ${value}${bothNull})`;
  });
  return `select from ${rowsOf(table)} r where ${tests.join(' and ')} and ${rule.predicate ?? 'true'}`;
}

function describe(table: Table, rule: Exclusion): string {
  return `${table.sql} has values that the destination already uses (${rule.name}); change them on one side.`;
}

/** Before a copy: values of the organization that the destination's other rows have taken. */
export async function collisions(
  source: Session,
  destination: Reader,
  table: TenantTable,
  organizationId: string,
): Promise<string[]> {
  const problems: string[] = [];
  const mine = { table, where: ownedBy(table, organizationId) };
  const theirs = `not ${belongsTo(table, organizationId)}`;
  for (const rule of table.exclusions) {
    const scoped = table.idColumn && rule.operators[rule.expressions.indexOf(table.idColumn.sql)] === '=';
    if (scoped || !(await mayCollide(source, destination, rule, mine, theirs))) continue;

    const fields = rule.types.map((type, index) => `k${index + 1} ${type}`).join(', ');
    const taken = `select from jsonb_to_recordset($1) k(${fields}) where exists (${rivalsOf(rule, table)} and ${theirs})`;
    if (await anyBatch(source, valuesOf(rule, mine), (batch) => exists(destination, taken, [batch]))) {
      problems.push(describe(table, rule));
    }
  }
  return problems;
}

/** Settles most constraints by their first column alone, which is much cheaper than comparing whole values. */
async function mayCollide(
  source: Reader,
  destination: Reader,
  rule: Exclusion,
  mine: Selection,
  theirs: string,
): Promise<boolean> {
  const rivals = `select from ${rowsOf(mine.table)} r where ${theirs} and ${rule.predicate ?? 'true'}`;
  const [type = '', first] = [rule.types[0], `(${rule.expressions[0]})`];
  // A partial index's expression can fail for a row outside it, and filters run in any order.
  const mayFail = rule.predicate && !mine.table.columns.some(({ sql }) => sql === rule.expressions[0]);
  if (![...INTEGERS, 'uuid'].includes(type) || rule.operators[0] !== '=' || rule.nullsConflict || mayFail) {
    return exists(destination, rivals);
  }

  // Cells draw ids from separate ranges, so the two ends usually settle it without sending any.
  const ids = `select k1 from (${valuesOf(rule, mine)}) k where k1 is not null`;
  const { low, high } = await one<{ low: string | null; high: string | null }>(
    source,
    `select (${ids} order by k1 limit 1) as low, (${ids} order by k1 desc limit 1) as high`,
  );
  if (!(await exists(destination, `${rivals} and ${first} between $1 and $2`, [low, high]))) return false;

  for (let after = 'true'; ;) {
    const { batch, last } = await one<{ batch: string; last: string | null }>(
      source,
      `select batch::text, batch[cardinality(batch)]::text as last
       from (select array(${ids} and ${after} order by k1 limit ${IDS_AT_ONCE}) as batch offset 0) ids`,
    );
    if (!last) return false;
    // The subquery spares the planner from weighing each id. A scan would then compare each row with all of them.
    const taken = `${rivals} and ${first} = any ((select $1::${type}[])::${type}[])`;
    await destination.rows('set local enable_seqscan = off');
    const found = await exists(destination, taken, [batch]);
    await destination.rows('set local enable_seqscan to default');
    if (found) return true;
    after = `k1 > ${quoteText(last)}`;
  }
}

/** After a write with triggers off: deferrable constraints that PostgreSQL did not check. */
export async function deferredConflicts(destination: Reader, rows: Selection<Table>): Promise<string[]> {
  const problems: string[] = [];
  for (const rule of rows.table.exclusions.filter(({ deferrable }) => deferrable)) {
    const conflict = `select from (${valuesOf(rule, rows, ', r.tableoid as relation, r.ctid as place')}) k
      where exists (${rivalsOf(rule, rows.table)} and (r.tableoid, r.ctid) <> (k.relation, k.place))`;
    if (await findsAny(destination, conflict)) problems.push(describe(rows.table, rule));
  }
  return problems;
}
