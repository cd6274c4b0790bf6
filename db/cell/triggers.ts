import { createHash } from 'node:crypto';
import type { Table } from '../../domain/catalog';
import { ownerColumns, type TenantTable } from '../../domain/schema';
import { quoteText } from '../postgres';
import { applies, columnList, isUnknown, ownerOf } from './ownership';

const ROW_TRIGGER = 'cellwright_fence';
const TRUNCATE_TRIGGER = 'cellwright_fence_truncate';

// Only a role that may turn triggers off can pass the fence. No column is named, since that would block ALTER.
const NOT_OURS = `current_setting('cellwright.mover', true) is distinct from 'on'
  or current_setting('session_replication_role') <> 'replica'`;

const AS_CHILD = `if current_setting('transaction_isolation') <> 'read committed' then
    perform cellwright.require_current_parent(stray);
  end if;`;
const AS_PARENT = `if tg_op = 'UPDATE' and old_owner is distinct from new_owner then
    perform cellwright.note_handover();
  end if;`;

/** Whether a write is among those declared for signing in. A renamed column stops being exempt. */
function isSignIn({ signIn, columns }: TenantTable): string {
  if (!signIn) return 'false';
  const changeable = [...signIn.update, ...columns.filter((column) => column.generated)];
  const rest = (row: string): string =>
    `(to_jsonb(${row}) - array[${changeable.map(({ name }) => quoteText(name)).join(', ')}])::text`;
  const update =
    signIn.update.length > 0 ? `old_owner = new_owner and ${rest('old')} = ${rest('new')}` : 'false';
  return `'held' = any (gates) and (case tg_op when 'INSERT' then ${signIn.insert} when 'DELETE' then ${signIn.delete} else ${update} end)`;
}

function fenceBody(table: TenantTable): string {
  const name = quoteText(table.sql);
  const { parentColumns } = table;
  const vias = table.links.filter((link) => link.parent);
  const isVia = vias.length > 0;
  // A row of a type that the map does not list may be anybody's, so the moves under way must hear of it too.
  const mayHaveOwner = [
    ...vias.map((link) => applies(table, link, 'new')),
    ...table.knownTypes.map((known) => `(${isUnknown(known, 'new')}) is true`),
  ];
  // A row that changes parent may next go in that parent's cascade, which logs neither it nor its descendants.
  const ties = isVia ? [...parentColumns, ...ownerColumns(table)] : parentColumns;
  const kind =
    parentColumns.length === 0
      ? `'row'`
      : `case when tg_op = 'UPDATE' and row(${columnList(ties, 'old')})::text = row(${columnList(ties, 'new')})::text
          then 'row' else 'family' end`;
  return `
declare
  old_owner text; new_owner text; log_old boolean; log_new boolean; old_key record; new_key record; kind text;
  stray boolean := false; gates text[];
begin
  -- The handlers keep writes working after a migration renames, retypes or drops what is named here.
  -- Nothing is written inside them, since that would cost a transaction id for each row.
  begin
    if tg_op <> 'INSERT' then old_owner := ${ownerOf(table, 'old')}; end if;
    if tg_op <> 'DELETE' then new_owner := ${ownerOf(table, 'new')}; end if;
    ${isVia ? `stray := new_owner is null and (${mayHaveOwner.join(' or ')});` : ''}
  exception when syntax_error_or_access_rule_violation then
    if tg_op <> 'INSERT' then old_owner := cellwright.owner_of(${name}, old); end if;
    if tg_op <> 'DELETE' then new_owner := cellwright.owner_of(${name}, new); end if;
  end;

  if stray then
    log_new := cellwright.admit_stray();
  elsif new_owner is not null and new_owner is distinct from current_setting('cellwright.admitted', true) then
    gates := cellwright.admit(new_owner);
    if gates is not null then log_new := cellwright.pass(gates, ${isSignIn(table)}); end if;
  end if;
  if old_owner = new_owner then
    log_old := log_new;
  elsif old_owner is not null and old_owner is distinct from current_setting('cellwright.admitted', true) then
    gates := cellwright.admit(old_owner);
    if gates is not null then log_old := cellwright.pass(gates, ${isSignIn(table)}); end if;
  end if;
  ${isVia ? AS_CHILD : ''}
  ${parentColumns.length > 0 ? AS_PARENT : ''}
  if (log_old or log_new) is not true then return null; end if;

  begin
    old_key := row(${columnList(table.key, 'old')});
    new_key := row(${columnList(table.key, 'new')});
    kind := case when tg_op = 'UPDATE' and old_owner is distinct from new_owner then 'handover' else ${kind} end;
  exception when syntax_error_or_access_rule_violation then
    return null; -- The move sees that the schema has changed, and stops.
  end;
  if log_new then perform cellwright.log_change(new_owner, ${name}, new_key, kind); end if;
  if log_old and (kind = 'handover' or tg_op = 'DELETE' or old_key::text <> new_key::text) then
    perform cellwright.log_change(old_owner, ${name}, old_key, kind);
  end if;
  return null;
end`;
}

/** Named for its body, so that a trigger is up to date exactly when it calls the function of this name. */
function fenceFunction(table: TenantTable): string {
  return `cellwright.fence_${createHash('sha256').update(fenceBody(table)).digest('hex').slice(0, 24)}`;
}

function fires(table: Table, relation: string, name: string, call: string): boolean {
  return table.triggers.some(
    (it) => it.relation === relation && it.name === name && it.function === call && it.enabled === 'A',
  );
}

/** What it takes to fence a table; nothing if it is fenced already. */
export function triggerStatements(table: TenantTable): string[] {
  const relations = [table.sql, ...table.partitions];
  const call = fenceFunction(table);
  // ALWAYS, because sessions in replica mode skip ordinary triggers.
  const always = (relation: string, trigger: string): string =>
    `alter table ${relation} enable always trigger ${trigger}`;

  const rowsAreFenced = relations.every((relation) => fires(table, relation, ROW_TRIGGER, call));
  const forRows = [
    `create or replace function ${call}() returns trigger language plpgsql
       security definer set search_path = pg_catalog, pg_temp as ${quoteText(fenceBody(table))}`,
    `create or replace trigger ${ROW_TRIGGER} after insert or update or delete on ${table.sql}
       for each row when (${NOT_OURS}) execute function ${call}()`,
    always(table.sql, ROW_TRIGGER),
  ];
  // Truncating a partition does not fire its parent's triggers.
  const forTruncate = relations
    .filter(
      (relation) => !rowsAreFenced || !fires(table, relation, TRUNCATE_TRIGGER, 'cellwright.fence_truncate'),
    )
    .flatMap((relation) => [
      `create or replace trigger ${TRUNCATE_TRIGGER} before truncate on ${relation}
         execute function cellwright.fence_truncate(${quoteText(table.sql)})`,
      always(relation, TRUNCATE_TRIGGER),
    ]);
  return [...(rowsAreFenced ? [] : forRows), ...forTruncate];
}

/** What it takes to stop fencing a table that is no longer a tenant's. */
export function dropStatements(table: Table): string[] {
  return table.triggers
    .filter((it) => it.name === TRUNCATE_TRIGGER || (it.name === ROW_TRIGGER && it.relation === table.sql))
    .map((it) => `drop trigger if exists ${it.name} on ${it.relation}`);
}

/** Records how to find a table's owners by position, for cellwright.owner_expression. */
export function registration(table: TenantTable): string {
  const relations: string[] = [];
  const attnums: number[] = [];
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
       for unused in select oid from pg_proc p
         where pronamespace = 'cellwright'::regnamespace and proname ~ '^fence_[0-9a-f]{24}$'
           and not exists (select from pg_trigger where tgfoid = p.oid)
       loop execute 'drop function ' || unused; end loop;
     end $$`,
  ];
}

/** The application's triggers that fire even while we write with triggers off. */
export function unavoidableTriggers(table: Table): string[] {
  return table.triggers
    .filter((it) => ['A', 'R'].includes(it.enabled) && ![ROW_TRIGGER, TRUNCATE_TRIGGER].includes(it.name))
    .map((it) => it.name);
}
