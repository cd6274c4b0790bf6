import type { CellName, Deployment } from '../support/deployment';

const SETTINGS = `set timezone = 'UTC'; set datestyle = iso; set intervalstyle = postgres;
  set extra_float_digits = 3; set bytea_output = hex;`;

export type Row = Record<string, string | null>;
export type Dump = Record<string, Row[]>;

/** Every row of every application table, each value as its exact text. It knows nothing of owners. */
export async function dump(deployment: Deployment, cell: CellName): Promise<Dump> {
  const tables = await deployment.sql(
    cell,
    `select relname as name, format('select %L as name, json_build_object(%s) as row from %s %s t', relname,
       string_agg(format('%L, t.%I::text', attname, attname), ', '),
       case relkind when 'r' then 'only' end, c.oid::regclass) as query
     from pg_class c join pg_attribute on attrelid = c.oid and attnum > 0 and not attisdropped
     where relkind in ('r', 'p') and not relispartition
       and relnamespace::regnamespace::text not in ('pg_catalog', 'information_schema', 'cellwright')
     group by c.oid, relname, relkind`,
  );
  const rows = await deployment.sql(cell, SETTINGS + tables.map(({ query }) => query).join(' union all '));
  return Object.fromEntries(
    tables.map(({ name }) => [name, rows.filter((it) => it.name === name).map(({ row }) => row)]),
  );
}

/** The chosen rows as sorted lines, to be compared as multisets whatever the order of their columns. */
export function lines(tables: Dump, chosen: (table: string, row: Row) => boolean = () => true) {
  return Object.entries(tables)
    .flatMap(([table, rows]) =>
      rows
        .filter((row) => chosen(table, row))
        .map((row) => table + JSON.stringify(row, Object.keys(row).sort())),
    )
    .sort();
}
