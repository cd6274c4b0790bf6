import type { Reading } from '../../domain/blockers';
import type { CiTable } from '../../domain/cutover';
import type { TenantTable } from '../../domain/schema';
import { hasCode, quoteName, quoteText, SQLSTATE, type Reader } from '../postgres';
import { columnList, ownedBy, rowsOf } from './ownership';
import { ageOf, sight } from './sightings';

export interface CiSource {
  table: TenantTable;
  ci: CiTable;
}

function withStatus({ table, ci }: CiSource, organizationId: string, statuses: string[]): string {
  return `${ownedBy(table, organizationId)} and r.${quoteName(ci.status)} in (${statuses.map(quoteText).join(', ')})`;
}

const idOf = (table: TenantTable): string => `concat_ws(',', ${columnList(table.key)})`;

export function readLiveCi(cell: Reader, source: CiSource, organizationId: string): Promise<Reading> {
  const { table, ci } = source;
  return sight(
    cell,
    'ci',
    `select ${quoteText(table.sql)} as worker, ${idOf(table)} as id, ${ageOf('r', ci.since)} as age
     from ${rowsOf(table)} r where ${withStatus(source, organizationId, [...ci.cancelable, ...ci.stopping])}`,
  );
}

/**
 * An ordinary write, so the application's triggers fire and a move captures it. It skips locked rows, which
 * the next reading finds again. Returns the ids of those that it canceled.
 */
export async function cancelLiveCi(
  cell: Reader,
  source: CiSource,
  organizationId: string,
): Promise<string[]> {
  const { table, ci } = source;
  const cancelable = withStatus(source, organizationId, ci.cancelable);
  try {
    const canceled = await cell.rows<{ id: string }>(
      `update ${rowsOf(table)} r set ${quoteName(ci.status)} = ${quoteText(ci.canceled)}
       where (${columnList(table.key)}) in (
         select ${columnList(table.key)} from ${rowsOf(table)} r where ${cancelable} for no key update of r skip locked
       ) and ${cancelable} returning ${idOf(table)} as id`,
    );
    return canceled.map(({ id }) => id);
  } catch (error) {
    // Another hold has closed the fence already. They stay, as blockers.
    if (hasCode(error, SQLSTATE.fenced)) return [];
    throw error;
  }
}
