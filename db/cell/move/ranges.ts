import pMap from 'p-map';
import type { TenantTable } from '../../../domain/schema';
import type { Reader } from '../../postgres';
import { boundOf, within, type Bounds } from '../bounds';
import { countRows, occupied } from '../census';
import { columnList, ownedRows } from '../ownership';
import { reading } from '../sessions';
import { onDestination, type Transfer } from './transfer';

export interface Range extends Bounds {
  position: number;
  table_name: string;
  planned_rows: number;
  copied: boolean;
}

type Slice = Pick<Range, 'table_name' | 'after' | 'through' | 'planned_rows'>;

async function slice(
  cell: Reader,
  table: TenantTable,
  organizationId: string,
  size: number,
): Promise<Slice[]> {
  const total = await countRows(cell, table, organizationId);
  const key = columnList(table.key);
  const splits =
    total > size && table.keyIsUnique
      ? await cell.rows<{ bound: string[] }>(`
          select ${boundOf(table)} as bound from (
            select ${key}, row_number() over (order by ${key}) as cellwright_position
            from ${ownedRows(table, organizationId)}
          ) r where cellwright_position % ${size} = 0 order by cellwright_position`)
      : [];
  return [...splits.map(({ bound }) => bound), null].map((through, index, bounds) => ({
    table_name: table.sql,
    after: bounds[index - 1] ?? null,
    through,
    planned_rows: through ? size : total - index * size,
  }));
}

/** The copy's plan, which the first attempt makes and later ones find on the destination. */
export async function planRanges(transfer: Transfer, size: number, streams: number): Promise<Range[]> {
  const { organizationId, epoch } = transfer;
  const stored = (): Promise<Range[]> =>
    transfer.destination.cell.rows(
      `select position, table_name, after, through, planned_rows::float8, copied
       from cellwright.copy_ranges where organization_id = $1 and epoch = $2 order by position`,
      [organizationId, epoch],
    );
  const earlier = await stored();
  if (earlier.length > 0) return earlier;

  const held = new Set(await occupied(transfer.source, transfer.schema.tables));
  const slices = await pMap(
    transfer.schema.tables,
    (table): Slice[] | Promise<Slice[]> =>
      held.has(table)
        ? reading(transfer.source, (tx) => slice(tx, table, organizationId, size))
        : [{ table_name: table.sql, after: null, through: null, planned_rows: 0 }],
    { concurrency: streams },
  );
  await onDestination(transfer, (tx) =>
    tx.run(
      `insert into cellwright.copy_ranges (organization_id, epoch, table_name, after, through, planned_rows, position)
       select $1, $2, * from rows from (
         jsonb_to_recordset($3) as (table_name text, after text[], through text[], planned_rows bigint)
       ) with ordinality`,
      [organizationId, epoch, JSON.stringify(slices.flat())],
    ),
  );
  return stored();
}

export async function markCopied(destination: Reader, transfer: Transfer, ranges: Range[]): Promise<void> {
  await destination.rows(
    'update cellwright.copy_ranges set copied = true where organization_id = $1 and epoch = $2 and position = any ($3)',
    [transfer.organizationId, transfer.epoch, ranges.map((range) => range.position)],
  );
}

export async function forgetRanges(cell: Reader, organizationId: string, epoch: number): Promise<void> {
  await cell.rows('delete from cellwright.copy_ranges where organization_id = $1 and epoch = $2', [
    organizationId,
    epoch,
  ]);
}

/** The part of a table that these ranges have copied. */
export function copiedPart(table: TenantTable, ranges: Range[]): string {
  const own = ranges.filter((range) => range.table_name === table.sql);
  if (own.every((range) => range.copied)) return 'true';
  const runs: Bounds[] = [];
  for (const [index, range] of own.entries()) {
    if (!range.copied) continue;
    const after = own[index - 1]?.copied ? (runs.pop()?.after ?? null) : range.after;
    runs.push({ after, through: range.through });
  }
  return runs.map((run) => within(table, run)).join(' or ') || 'false';
}
