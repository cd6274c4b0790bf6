import type { Table } from '../../domain/catalog';
import { one, type Database, type Reader } from '../postgres';

// With this path every name outside pg_catalog prints qualified, and so reads the same in every cell.
export const CATALOG_READ = `begin isolation level repeatable read read only;
  set local search_path = pg_catalog; set local jit = off`;

const USER_TABLES = `
  select c.* from pg_class c
  where c.relkind in ('r', 'p') and c.relpersistence <> 't' and not c.relispartition
    and c.relnamespace not in ('pg_catalog'::regnamespace, 'information_schema'::regnamespace)
    and not exists (select from pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')`;

// The table itself, and its partitions at every depth. Unlike pg_partition_tree, this takes no lock.
const TREE = `
  with recursive tree(oid) as (
    select c.oid
    union all
    select i.inhrelid from tree join pg_inherits i on i.inhparent = tree.oid where c.relkind = 'p'
  ) select oid from tree`;

const names = (relation: string, attnums: string): string => `array(
  select a.attname from unnest(${attnums}) with ordinality k(attnum, n)
  join pg_attribute a on a.attrelid = ${relation} and a.attnum = k.attnum order by n)`;

const list = (query: string): string => `(select coalesce(json_agg(item), '[]') from (${query}) item)`;

const COLUMNS = `
  select a.attname as name, quote_ident(a.attname) as sql, a.attnum, format_type(a.atttypid, a.atttypmod) as type,
    base.oid::regtype::text as "baseType", a.attnotnull as "notNull", a.attgenerated <> '' as generated,
    element.typtype = 'e' or (element.typnamespace = 'pg_catalog'::regnamespace
      and element.typsend <> 0 and element.typname !~ '^reg') as portable,
    coalesce((select format('operator(%s.=)', oprnamespace::regnamespace) from pg_operator
      where oprname = '=' and oprleft = base.oid and oprright = base.oid
        and oprnamespace = base.typnamespace and oprnamespace <> 'pg_catalog'::regnamespace), '=') as equals,
    array(select enumlabel from pg_enum where enumtypid = element.oid) as "enumLabels"
  from pg_attribute a
  join pg_type declared on declared.oid = a.atttypid
  join pg_type base on base.oid = coalesce(nullif(declared.typbasetype, 0), declared.oid)
  join pg_type element on element.oid = case when base.typcategory = 'A' then base.typelem else base.oid end
  where a.attrelid = c.oid and a.attnum > 0 and not a.attisdropped order by a.attnum`;

const INDEXES = `
  select ${names('c.oid', 'i.indkey[:coalesce(array_position(i.indkey, 0::int2), i.indnkeyatts) - 1]')} as columns,
    i.indisunique and i.indexprs is null as unique, i.indisprimary as primary
  from pg_index i where i.indrelid = c.oid and i.indisvalid and i.indpred is null
  order by i.indnkeyatts, i.indexrelid::regclass::text`;

const EXCLUSIONS = `
  select i.indexrelid::regclass::text as name, keys.*, pg_get_expr(i.indpred, i.indrelid) as predicate,
    i.indnullsnotdistinct as "nullsConflict", not i.indimmediate as deferrable
  from pg_index i
  left join pg_constraint x on x.conindid = i.indexrelid and x.conexclop is not null,
  lateral (
    select array_agg(pg_get_indexdef(i.indexrelid, n, true) order by n) as expressions,
      array_agg(format_type(coalesce(plain.atttypid, stored.atttypid), -1) order by n) as types,
      array_agg(case when o.oid is null then '=' else format('operator(%s.%s)', o.oprnamespace::regnamespace, o.oprname) end
        order by n) as operators
    from generate_series(1, i.indnkeyatts) n
    join pg_attribute stored on stored.attrelid = i.indexrelid and stored.attnum = n
    left join pg_attribute plain on plain.attrelid = i.indrelid and plain.attnum = i.indkey[n - 1]
    left join pg_operator o on o.oid = x.conexclop[n]
  ) keys
  where i.indrelid = c.oid and (i.indisunique or i.indisexclusion) and i.indisvalid`;

const FOREIGN_KEYS = `
  select distinct on (2, 3, 4) f.conname as name, ${names('f.conrelid', 'f.conkey')} as columns,
    coalesce(pg_partition_root(f.confrelid), f.confrelid)::regclass::text as parent,
    ${names('f.confrelid', 'f.confkey')} as references
  from pg_constraint f where f.conrelid = any (tree) and f.contype = 'f' and f.conparentid = 0 order by 2, 3, 4, 1`;

const TRIGGERS = `
  select tgname as name, tgrelid::regclass::text as relation, tgfoid::regproc::text as function, tgenabled as enabled
  from pg_trigger where tgrelid = any (tree) and not tgisinternal`;

const CHECKS = `
  select conname as name, pg_get_constraintdef(oid) as definition from pg_constraint where conrelid = c.oid and contype = 'c'`;

export async function readCatalog(cell: Database): Promise<Table[]> {
  const query = `
    select n.nspname as schema, c.relname as name, c.oid::regclass::text as sql, c.oid,
      c.relkind = 'p' as partitioned, tree[2:]::regclass[]::text[] as partitions,
      ${names('c.oid', '(select partattrs::int2[] from pg_partitioned_table where partrelid = c.oid)')}::text[] as "partitionKey",
      (select bool_and(pg_has_role(relowner, 'usage')) from pg_class where oid = any (tree)) as "ownedByUs",
      array(select rulename::text from pg_rewrite where ev_class = c.oid and ev_enabled in ('A', 'R')) as "unavoidableRules",
      ${list(CHECKS)} as checks, row_security_active(c.oid) as "hidesRows",
      ${list(COLUMNS)} as columns, ${list(INDEXES)} as indexes, ${list(EXCLUSIONS)} as exclusions,
      ${list(FOREIGN_KEYS)} as "foreignKeys", ${list(TRIGGERS)} as triggers
    from (${USER_TABLES}) c join pg_namespace n on n.oid = c.relnamespace,
      lateral (select array(${TREE}) as tree offset 0) relations
    order by 1, 2`;
  return cell.transaction((tx) => tx.rows<Table>(query), { begin: CATALOG_READ });
}

/**
 * Changes with anything that could have hidden a write from a move: a new table, or a tenant table whose
 * columns, partitions, storage, constraints or triggers were touched. A catalog row's xmin shows even a
 * change that has been reversed, such as triggers disabled for a moment.
 */
export async function readFingerprint(cell: Reader): Promise<string> {
  const query = `
    with recursive relations(oid) as (
      select relation::oid from cellwright.tables, unnest(tables.relations) relation
      union select inhrelid from relations join pg_inherits on inhparent = oid
    ), facts(object, fact) as (
      select oid, 0::bigint from (${USER_TABLES}) c
      union all select oid, hashnameextended(relname, relfilenode::bigint) from pg_class join relations using (oid)
      union all select attrelid, hashint2extended(attnum, a.xmin::text::bigint)
        from pg_attribute a join relations on attrelid = oid where attnum > 0
      union all select inhrelid, i.xmin::text::bigint from pg_inherits i join relations on inhrelid = oid
      union all select f.oid, 0 from pg_constraint f join relations r on conrelid = r.oid
      union all select t.oid, t.xmin::text::bigint from pg_trigger t join relations r on tgrelid = r.oid
        where not tgisinternal and (tgenabled in ('A', 'R') or tgname like 'cellwright%')
    )
    select sum(hashoidextended(object, fact))::text as fingerprint from facts`;
  return (await one<{ fingerprint: string }>(cell, query)).fingerprint;
}

/** Publications that would show a purge of the tenant tables to a change feed. */
export async function readPublications(cell: Reader): Promise<string[]> {
  const rows = await cell.rows<{ pubname: string }>(`
    select distinct pubname from pg_publication_tables p join pg_publication using (pubname)
    join pg_class c on c.relname = p.tablename and c.relnamespace = quote_ident(p.schemaname)::regnamespace
    where pubdelete and coalesce(pg_partition_root(c.oid), c.oid::regclass) in (select unnest(relations) from cellwright.tables)
    order by 1`);
  return rows.map((row) => row.pubname);
}
