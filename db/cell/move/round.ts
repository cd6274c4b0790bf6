import { refuseIfAny } from '../../../domain/errors';
import type { TenantTable } from '../../../domain/schema';
import type { Session } from '../../postgres';
import { incomingProblems, unknownTypes } from '../boundary';
import { rowsOf, type Selection } from '../ownership';
import { reading } from '../sessions';
import { entriesBeneath, entriesFor, entriesOf, hasEntry, LOG, logged } from './changes';
import { checksum, requireEqual } from './checksum';
import { deferredConflicts } from './conflicts';
import { outgoingProblems } from './references';
import { bringShared } from './shared';
import { copyRows, onDestination, pipe, type Transfer } from './transfer';

export interface RoundOptions {
  snapshot?: string;
  /** During the first copy: which of a table's rows the destination should have by now. */
  copied?: (table: TenantTable) => string;
}

interface Pending {
  entries: number;
  families: boolean;
  handovers: boolean;
}

/**
 * Brings the copy up to one snapshot of the source. It clears only the log entries that this snapshot sees,
 * so a transaction that logged early and commits late is left for the next round. Returns how many rows the
 * copy gained.
 */
export function runRound(transfer: Transfer, options: RoundOptions = {}): Promise<number> {
  const entries = entriesOf(transfer.organizationId);
  const round = async (source: Session): Promise<number> => {
    const summary = await source.rows<Pending & { name: string }>(`
      select table_name as name, count(*)::int as entries, bool_or(kind <> 'row') as families,
        bool_or(kind = 'handover') as handovers
      from ${entries} group by 1`);
    if (summary.length === 0) return 0;
    const pending = new Map<string, Pending>(summary.map((table) => [table.name, table]));

    const growth = await onDestination(transfer, async (destination) => {
      await destination.run(`delete from ${entries}`);
      await pipe(source, `select * from ${entries}`, destination, LOG);
      await addDescendants(transfer, source, destination, pending);
      const gained = await replaceRows(transfer, source, destination, pending, options);
      await destination.run(`delete from ${entries}`);
      return gained;
    });

    await source.run(`delete from ${entries} and kind <> 'handover'`);
    if (summary.some((table) => table.handovers)) {
      await source.run(`update ${LOG} set kind = 'handed' where organization_id = $1`, [
        transfer.organizationId,
      ]);
    }
    return growth;
  };
  return reading(transfer.source, round, options.snapshot);
}

/** When a parent comes, goes or changes owner, its descendants do too, without a write of their own. */
async function addDescendants(
  { schema, organizationId }: Transfer,
  source: Session,
  destination: Session,
  pending: Map<string, Pending>,
): Promise<void> {
  for (const { child, link } of schema.tables.flatMap((child) =>
    child.links.map((link) => ({ child, link })),
  )) {
    const parent = link.parent?.table;
    const above = parent && pending.get(parent.sql);
    if (!parent || !above?.families) continue;

    const parents = logged(parent, organizationId, above.entries, `c.kind <> 'row'`);
    const beneath = entriesBeneath(child, link, parents, organizationId);
    const found =
      (await source.run(`insert into ${LOG} ${beneath}`)) + (await pipe(destination, beneath, source, LOG));
    if (found === 0) continue;
    const ofChild = entriesFor(child, organizationId);
    await destination.run(`delete from ${ofChild}`);
    const entries = await pipe(source, `select * from ${ofChild}`, destination, LOG);
    const handovers = above.handovers || pending.get(child.sql)?.handovers === true;
    pending.set(child.sql, { entries, families: true, handovers });
  }
}

async function replaceRows(
  transfer: Transfer,
  source: Session,
  destination: Session,
  pending: Map<string, Pending>,
  { copied = () => 'true' }: RoundOptions,
): Promise<number> {
  const { schema, organizationId } = transfer;
  const touched = schema.tables.flatMap((table): (Selection & Pending)[] => {
    const found = pending.get(table.sql);
    return found ? [{ ...found, ...logged(table, organizationId, found.entries) }] : [];
  });

  // All deletes come first, so rows may swap unique values; and children first, while their owner can be seen.
  let growth = 0;
  for (const { table, where } of touched.toReversed()) {
    growth -= await destination.run(`delete from ${rowsOf(table)} r where ${where}`);
  }
  for (const rows of touched) {
    const wanted = { table: rows.table, where: `${rows.where} and (${copied(rows.table)})` };
    growth += await copyRows(source, destination, wanted);
    requireEqual(rows.table, ...(await Promise.all([checksum(source, wanted), checksum(destination, rows)])));
    refuseIfAny('copy_rejected', 'A write during the move cannot be carried over', [
      ...(await outgoingProblems({ ...transfer, source, destination }, rows, bringShared(transfer, source))),
      ...(await unknownTypes(source, rows.table, hasEntry(rows.table, organizationId, rows.entries))),
      ...(rows.handovers ? await incomingProblems(transfer, source, rows.table) : []),
      ...(await deferredConflicts(destination, rows)),
    ]);
  }
  return growth;
}
