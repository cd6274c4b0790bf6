import type { Table } from '../../domain/catalog';
import type { IdRange } from '../../domain/id-ranges';
import { one, type Database, type Reader } from '../postgres';
import { CATALOG_READ } from './catalog';
import { alter } from './ddl';

/** A sequence that gives ids to tenant rows. */
export interface Sequence {
  sql: string;
  /** The first column it feeds. Cells agree on this even where they name the sequence differently. */
  name: string;
  columns: { table: string; column: string }[];
  /** The largest value that the sequence's type and all of its columns can hold. */
  ceiling: string;
  min: string;
  max: string;
  ownedByUs: boolean;
}

export function readSequences(cell: Database, tables: Table[]): Promise<Sequence[]> {
  const query = `
    with feeds as (
      select d.refobjid as seqrelid, x.adrelid as attrelid, x.adnum as attnum
      from pg_attrdef x join pg_depend d
        on d.classid = 'pg_attrdef'::regclass and d.objid = x.oid and d.refclassid = 'pg_class'::regclass
      union
      select objid, refobjid, refobjsubid from pg_depend
      where classid = 'pg_class'::regclass and refclassid = 'pg_class'::regclass and deptype in ('a', 'i')
    )
    select seqrelid::regclass::text as sql, min(format('%s.%I', attrelid::regclass, attname) collate "C") as name,
      coalesce(json_agg(json_build_object('table', attrelid::regclass, 'column', quote_ident(attname)))
        filter (where atttypid = any ('{int2,int4,int8}'::regtype[])), '[]') as columns,
      min(case when 'int2'::regtype in (atttypid, seqtypid) then 32767
        when 'int4'::regtype in (atttypid, seqtypid) then 2147483647 else 9223372036854775807 end) as ceiling,
      min(seqmin) as min, min(seqmax) as max,
      (select pg_has_role(relowner, 'usage') from pg_class where oid = seqrelid) as "ownedByUs"
    from feeds join pg_sequence using (seqrelid) join pg_attribute using (attrelid, attnum)
    where attrelid = any ($1) and seqincrement > 0 and not seqcycle group by seqrelid order by 2`;
  return cell.transaction((tx) => tx.rows<Sequence>(query, [tables.map((table) => table.oid)]), {
    begin: CATALOG_READ,
  });
}

// Each takes a lock, and the server's lock slots are few.
const SEQUENCES_AT_ONCE = 100;

/** The last value that each sequence gave out, or the one before its first. */
export async function lastIssued(cell: Reader, sequences: Sequence[]): Promise<bigint[]> {
  const reads = sequences.map(({ sql }) => `(select last_value - (not is_called)::int from ${sql})`);
  const issued: string[] = [];
  while (reads.length > 0) {
    const query = `select array[${reads.splice(0, SEQUENCES_AT_ONCE).join(', ')}]::text[] as last`;
    issued.push(...(await one<{ last: string[] }>(cell, query)).last);
  }
  return issued.map(BigInt);
}

/** The highest id in use up to `limit`. Rows may have been given ids that the sequence never issued. */
export async function highestStored(cell: Reader, sequence: Sequence, limit: bigint): Promise<bigint> {
  const highest = sequence.columns.map(
    ({ table, column }) => `(select max(${column}) from ${table} where ${column} <= ${limit})`,
  );
  return BigInt(
    (await one<{ id: string }>(cell, `select greatest(${[0, ...highest].join(', ')})::text as id`)).id,
  );
}

/** Confines a sequence to a range. It carries on from `issued` if that lies within. */
export function confinement(sequence: Sequence, { first, last }: IdRange, issued: bigint): string {
  const restart = issued >= first && issued < last ? issued + 1n : first;
  return `alter sequence ${sequence.sql} minvalue ${first} maxvalue ${last} start ${first} restart ${restart}`;
}

export async function confine(cell: Database, sequence: Sequence, range: IdRange): Promise<void> {
  await alter(cell, sequence.sql, async (tx) => {
    // Any ALTER stops nextval until commit, so the position read next is final.
    await tx.run(`alter sequence ${sequence.sql} no cycle`);
    const [issued] = await lastIssued(tx, [sequence]);
    await tx.run(confinement(sequence, range, issued!));
  });
}

export async function issueId(cell: Reader, sequence: Sequence): Promise<string> {
  return (await one<{ id: string }>(cell, 'select nextval($1) as id', [sequence.sql])).id;
}
