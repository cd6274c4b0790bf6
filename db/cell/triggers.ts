import type { Table } from '../../domain/catalog';
import type { TenantTable } from '../../domain/schema';
import { quoteText } from '../postgres';
import { fenceFunction } from './fence-functions';
import { ownerOf } from './ownership';

const ROW_TRIGGER = 'cellwright_fence';
// Sessions in replica mode skip ordinary triggers. Only they pay for the test that lets our own through.
const REPLICA_TRIGGER = 'cellwright_fence_replica';
const TRUNCATE_TRIGGER = 'cellwright_fence_truncate';
const OURS = [ROW_TRIGGER, REPLICA_TRIGGER, TRUNCATE_TRIGGER];

/** What it takes to fence a table; nothing if it is fenced already. */
export function triggerStatements(table: TenantTable): string[] {
  const relations = [table.sql, ...table.partitions];
  const present = new Set(table.triggers.map((it) => [it.relation, it.name, it.function, it.enabled].join()));
  const fires = (...trigger: string[]): boolean => present.has(trigger.join());
  const { name, statements } = fenceFunction(table);

  const rowsAreFenced = relations.every(
    (relation) => fires(relation, ROW_TRIGGER, name, 'O') && fires(relation, REPLICA_TRIGGER, name, 'R'),
  );
  // No column is named in a trigger, since that would block the application's ALTER.
  const onRows = `after insert or update or delete on ${table.sql} for each row`;
  const forRows = [
    ...statements,
    `create or replace trigger ${ROW_TRIGGER} ${onRows} execute function ${name}()`,
    `create or replace trigger ${REPLICA_TRIGGER} ${onRows}
       when (not cellwright.is_mover()) execute function ${name}()`,
    `alter table ${table.sql} enable trigger ${ROW_TRIGGER}, enable replica trigger ${REPLICA_TRIGGER}`,
  ];
  // Truncating a partition does not fire its parent's triggers.
  const forTruncate = relations
    .filter(
      (relation) => !rowsAreFenced || !fires(relation, TRUNCATE_TRIGGER, 'cellwright.fence_truncate', 'A'),
    )
    .flatMap((relation) => [
      `create or replace trigger ${TRUNCATE_TRIGGER} before truncate on ${relation}
         execute function cellwright.fence_truncate(${quoteText(table.sql)})`,
      `alter table ${relation} enable always trigger ${TRUNCATE_TRIGGER}`,
    ]);
  return [...(rowsAreFenced ? [] : forRows), ...forTruncate];
}

/** What it takes to stop fencing a table that is no longer a tenant's. */
export function dropStatements(table: Table): string[] {
  return table.triggers
    .filter((it) => it.name === TRUNCATE_TRIGGER || (OURS.includes(it.name) && it.relation === table.sql))
    .map((it) => `drop trigger if exists ${it.name} on ${it.relation}`);
}

/** Records how to find a table's owners by position, for cellwright.owner_expression. */
export function registration(table: TenantTable): string {
  // The table itself comes first.
  const relations = [quoteText(table.sql)];
  const attnums = [0];
  const placeholder = (relation: Table, attnum: number): string => {
    relations.push(quoteText(relation.sql));
    return `\0${attnums.push(attnum)}$s`;
  };
  const template = ownerOf(table, 'r', {
    table: (relation) => placeholder(relation, 0),
    column: (relation, column) => placeholder(relation, column.attnum),
  })
    .replaceAll('%', '%%')
    .replaceAll('\0', '%');
  return `insert into cellwright.tables
    values (${quoteText(table.sql)}, ${quoteText(template)}, array[${relations.join(', ')}]::regclass[], '{${attnums.join(',')}}')
    on conflict (name) do update
    set owner_template = excluded.owner_template, relations = excluded.relations, attnums = excluded.attnums`;
}

export function tidyStatements(tables: TenantTable[]): string[] {
  const names = tables.map((table) => quoteText(table.sql));
  return [
    `delete from cellwright.tables where name <> all (array[${names.join(', ')}])`,
    `do $$ declare unused regprocedure; begin
       for unused in select oid from pg_proc
         where pronamespace = 'cellwright'::regnamespace and proname ~ '^(fence|judge)_[0-9a-f]{24}$'
           and right(proname, 24) not in (select right(p.proname, 24) from pg_trigger join pg_proc p on p.oid = tgfoid)
       loop execute 'drop function ' || unused; end loop;
     end $$`,
  ];
}

/** The application's triggers that fire even while we write with triggers off. */
export function unavoidableTriggers(table: Table): string[] {
  return table.triggers
    .filter((it) => ['A', 'R'].includes(it.enabled) && !OURS.includes(it.name))
    .map((it) => it.name);
}
