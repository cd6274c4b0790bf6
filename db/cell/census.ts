// Where an organization's rows are. Most tenants use few of a schema's tables, and every step skips the rest.
import type { TenantTable } from '../../domain/schema';
import { one, type Reader } from '../postgres';
import { ownedRows } from './ownership';
import { reading, type Work } from './sessions';

// A transaction locks each table and partition that it reads, and their indexes, in slots that the whole server shares.
const RELATIONS_AT_ONCE = 50;

function inGroups(tables: TenantTable[]): TenantTable[][] {
  const groups: TenantTable[][] = [];
  let room = 0;
  for (const table of tables) {
    const relations = 1 + table.partitions.length;
    if (relations > room) {
      groups.push([]);
      room = RELATIONS_AT_ONCE;
    }
    groups.at(-1)!.push(table);
    room -= relations;
  }
  return groups;
}

/** Those of `tables` that hold rows of the organization, now or at `snapshot`. */
export async function occupied(work: Work, tables: TenantTable[], snapshot?: string): Promise<TenantTable[]> {
  const found: TenantTable[] = [];
  for (const some of inGroups(tables)) {
    const tests = some.map((table) => `exists (select from ${ownedRows(table, work.organizationId)})`);
    const ask = async (tx: Reader): Promise<{ held: boolean[] }> => {
      // Expecting an early hit, the planner would read the whole of a table that has none.
      await tx.rows('set local enable_seqscan = off');
      return one(tx, `select array[${tests.join()}] as held`);
    };
    const { held } = await reading(work, ask, snapshot);
    found.push(...some.filter((_, index) => held[index]));
  }
  return found;
}

export async function countRows(cell: Reader, table: TenantTable, organizationId: string): Promise<number> {
  const query = `select count(*) from ${ownedRows(table, organizationId)}`;
  return Number((await one<{ count: string }>(cell, query)).count);
}
