// Stretches of a table, by key.
import type { TenantTable } from '../../domain/schema';
import { quoteText } from '../postgres';
import { columnList, ownedRows } from './ownership';
import { reading, type Work } from './sessions';

/** Keys above `after`, up to and including `through`. A null leaves that end open. */
export interface Bounds {
  after: string[] | null;
  through: string[] | null;
}

export function within(table: TenantTable, { after, through }: Bounds): string {
  const compare = (operator: string, bound: string[] | null): string => {
    if (!bound) return 'true';
    const values = table.key.map((column, index) => `${quoteText(bound[index] ?? '')}::${column.type}`);
    return `(${columnList(table.key)}) ${operator} (${values.join(', ')})`;
  };
  return `${compare('>', after)} and ${compare('<=', through)}`;
}

/** The key as text, one element a column, for use as a bound. */
export function boundOf(table: TenantTable): string {
  return `array[${table.key.map((column) => `r.${column.sql}::text`).join(', ')}]`;
}

/** The key that lies so many of the organization's rows after another, if any does. */
export async function keyAfter(
  work: Work,
  table: TenantTable,
  after: Bounds['after'],
  rows: number,
): Promise<Bounds['through']> {
  const key = columnList(table.key);
  const [found] = await reading(work, (tx) =>
    tx.rows<{ bound: string[] }>(`select ${boundOf(table)} as bound from (
      select ${key} from ${ownedRows(table, work.organizationId)}
      and ${within(table, { after, through: null })} order by ${key} offset ${rows - 1} limit 1) r`),
  );
  return found?.bound ?? null;
}
