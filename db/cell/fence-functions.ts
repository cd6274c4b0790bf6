// The functions behind one table's row triggers.
import { createHash } from 'node:crypto';
import type { Column } from '../../domain/catalog';
import { ownerColumns, type TenantTable } from '../../domain/schema';
import { quoteText } from '../postgres';
import { applies, columnList, isUnknown, ownerOf } from './ownership';

const AS_CHILD = `if current_setting('transaction_isolation') <> 'read committed' then
    ignored := cellwright.require_current_parent(stray is true);
  end if;`;
// An UPDATE that changes a row's partition arrives as a DELETE and then an INSERT, so the one tells the other.
const ACROSS_PARTITIONS = `if tg_op = 'DELETE' then
    perform set_config('cellwright.departed', 'from ' || coalesce(old_owner, ''), true);
  elsif tg_op = 'INSERT' and current_setting('cellwright.departed', true) <> '' then
    handover := current_setting('cellwright.departed') <> 'from ' || coalesce(new_owner, '');
  end if;`;
// Lets a write through if `owner` has no gate. PL/pgSQL sets up each expression anew in every transaction that
// reaches it, which costs more than evaluating it, so the likeliest answers come first and alone.
const IF_UNGATED = `if cellwright.is_admitted(owner) then return new; end if;
  if cellwright.announce_first(owner) then
    if cellwright.class_is_ungated(owner) and cellwright.mark_admitted(owner) then return new; end if;
    perform from cellwright.gates where organization_id operator(pg_catalog.=) owner;
    if not found and cellwright.sees_committed_gates() and cellwright.mark_admitted(owner) then return new; end if;
  end if;`;

function isPartitionedParent({ partitioned, parentColumns }: TenantTable): boolean {
  return partitioned && parentColumns.length > 0;
}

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

/** Decides any write, as the trigger itself or with the trigger's `tg_op`, `old` and `new` as its arguments. */
function judgeBody(table: TenantTable): string {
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
  // An UPDATE that keeps them needs one lookup, not two. As text, since a type's own = may be off the search path.
  const samePointers = ownerColumns(table)
    .map(({ sql }) => `old.${sql}::text is not distinct from new.${sql}::text`)
    .join(' and ');
  // For a table with no shortcut. Outside READ COMMITTED a child has more to check.
  const usual = `if (old_owner = new_owner or tg_op <> 'UPDATE') and current_setting('transaction_isolation') = 'read committed' then
    owner := coalesce(new_owner, old_owner);
    ${IF_UNGATED}
  end if;`;
  return `
declare
  owner text; old_owner text; new_owner text; log_old boolean; log_new boolean; old_key record; new_key record;
  kind text; stray boolean; handover boolean; gates text[];
  ignored text; -- An assignment is evaluated directly, whereas PERFORM runs a query.
begin
  -- The handlers keep writes working after a migration renames, retypes or drops what is named here.
  -- Nothing is written inside them, since that would cost a transaction id for each row.
  begin
    if tg_op = 'INSERT' then
      new_owner := ${ownerOf(table, 'new')};
    else
      old_owner := ${ownerOf(table, 'old')};
      if tg_op = 'UPDATE' then
        if ${samePointers} then new_owner := old_owner; else new_owner := ${ownerOf(table, 'new')}; end if;
      end if;
    end if;
    ${isVia ? `if new_owner is null then stray := ${mayHaveOwner.join(' or ')}; end if;` : ''}
  exception when syntax_error_or_access_rule_violation then
    if tg_op <> 'INSERT' then old_owner := cellwright.owner_of(${name}, old); end if;
    if tg_op <> 'DELETE' then new_owner := cellwright.owner_of(${name}, new); end if;
  end;
  ${table.idColumn || isPartitionedParent(table) ? '' : usual}

  if stray then
    log_new := cellwright.admit_stray();
  elsif new_owner is not null and cellwright.is_admitted(new_owner) is not true then
    gates := cellwright.admit(new_owner);
    if gates is not null then log_new := cellwright.pass(gates, ${isSignIn(table)}); end if;
  end if;
  if old_owner = new_owner then
    log_old := log_new;
  elsif old_owner is not null and cellwright.is_admitted(old_owner) is not true then
    gates := cellwright.admit(old_owner);
    if gates is not null then log_old := cellwright.pass(gates, ${isSignIn(table)}); end if;
  end if;
  ${isVia ? AS_CHILD : ''}
  handover := tg_op = 'UPDATE' and old_owner is distinct from new_owner;
  ${isPartitionedParent(table) ? ACROSS_PARTITIONS : ''}
  ${parentColumns.length > 0 ? 'if handover then perform cellwright.note_handover(); end if;' : ''}
  if (log_old or log_new) is not true then return null; end if;

  begin
    old_key := row(${columnList(table.key, 'old')});
    new_key := row(${columnList(table.key, 'new')});
    kind := case when handover then 'handover' else ${kind} end;
  exception when syntax_error_or_access_rule_violation then
    return null; -- The move sees that the schema has changed, and stops.
  end;
  if log_new then ignored := cellwright.log_change(new_owner, ${name}, new_key, kind); end if;
  if log_old and (kind = 'handover' or tg_op = 'DELETE' or old_key::text <> new_key::text) then
    ignored := cellwright.log_change(old_owner, ${name}, old_key, kind);
  end if;
  return null;
end`;
}

/**
 * Lets the usual write to a table with a key through, before the judge is called. Pinning the search path would
 * add a tenth to its cost, so every name here is qualified instead.
 */
function shortcut({ sql }: Column): string {
  const equals = 'operator(pg_catalog.=)';
  return `declare owner pg_catalog.text; begin
    if old.${sql} ${equals} new.${sql} then owner := new.${sql}::pg_catalog.text;
    elsif tg_op ${equals} 'INSERT' then owner := new.${sql}::pg_catalog.text;
    elsif tg_op ${equals} 'DELETE' then owner := old.${sql}::pg_catalog.text;
    end if;
    ${IF_UNGATED}
  exception when syntax_error_or_access_rule_violation then null;
  end;`;
}

/** Named for their bodies, so that a trigger is up to date exactly when it calls the function of this name. */
export function fenceFunction(table: TenantTable): { name: string; statements: string[] } {
  const quick = table.idColumn && !isPartitionedParent(table) ? shortcut(table.idColumn) : '';
  const full = judgeBody(table);
  const digest = createHash('sha256').update(quick).update(full).digest('hex').slice(0, 24);
  const [name, judge] = [`cellwright.fence_${digest}`, `cellwright.judge_${digest}`];
  const trigger = `create or replace function ${name}() returns trigger language plpgsql security definer`;
  const pinned = `set search_path = pg_catalog, pg_temp as ${quoteText(full)}`;
  const body = `declare ignored pg_catalog.text; begin ${quick} ignored := ${judge}(tg_op, old, new); return new; end`;
  const definitions = quick
    ? [
        `create or replace function ${judge}(tg_op text, old anyelement, new anyelement) returns text
           language plpgsql ${pinned}`,
        `${trigger} as ${quoteText(body)}`,
      ]
    : [`${trigger} ${pinned}`];
  const statements = [
    ...definitions,
    // Put on somebody's own table, it would run their casts with our rights. A new partition needs it, though.
    `revoke execute on function ${name} from public`,
    `select cellwright.lend_to_owner('${name}', ${quoteText(table.sql)})`,
  ];
  return { name, statements };
}
