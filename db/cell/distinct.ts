import type { Column, Table } from '../../domain/catalog';
import { hasCode, SQLSTATE, type Database } from '../postgres';

const MOST_VALUES = 200;

/** Every value of a column; or nothing, if they are too many, hidden from us, or not read in time. */
export async function readDistinct(
  cell: Database,
  table: Table,
  column: Column,
  timeoutMs: number,
): Promise<string[] | undefined> {
  if (table.hidesRows || timeoutMs < 1) return undefined;
  const query = `select value::text from (
    select distinct ${column.sql} as value from ${table.sql} where ${column.sql} is not null limit ${MOST_VALUES + 1}) found`;
  const begin = `begin read only; set local statement_timeout = ${Math.ceil(timeoutMs)}`;
  try {
    const rows = await cell.transaction((tx) => tx.rows<{ value: string }>(query), { begin });
    return rows.length > MOST_VALUES ? undefined : rows.map(({ value }) => value).toSorted();
  } catch (error) {
    if (hasCode(error, SQLSTATE.canceled, SQLSTATE.lockNotAvailable, SQLSTATE.noPrivilege)) return undefined;
    throw error;
  }
}
