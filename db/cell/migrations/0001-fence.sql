-- The fence. docs/architecture.md says why it is built this way.

create table cellwright.cell (
  only_row boolean primary key default true check (only_row),
  -- Set by the first install, so that two names in a configuration can never mean one database.
  name text,
  -- Rises with every change to a fence. One read of it tells a guard whether its cache still holds.
  fence_version bigint not null default 0,
  maintenance boolean not null default false,
  -- Roles that may write through a hold.
  maintenance_roles text[] not null default '{}'
);
insert into cellwright.cell default values;

-- Follows fence_version outside any snapshot, which shows an old snapshot that it is old.
create sequence cellwright.latest_fence_version minvalue 0;
select setval('cellwright.latest_fence_version', 0);

create table cellwright.fences (
  organization_id text primary key,
  revision bigint not null,
  epoch bigint not null,
  state smallint not null,
  reason text,
  residence text not null check (residence in ('home', 'incoming', 'away')),
  -- Commits with the provisioning statement, which therefore runs once.
  provisioned boolean not null default false,
  -- Names the one attempt that may write an incoming copy.
  token bigint not null default 0
);

-- Rows only for organizations whose writes need attention, so it stays small and hot.
create table cellwright.gates (
  organization_id text,
  gate text check (gate in ('capturing', 'held', 'sealed')),
  primary key (organization_id, gate)
);

-- One bit for each of 64 classes of id, set while any organization of that class has a gate. A sequence is read
-- without a query and without a snapshot. Restored without its value it is null, and then nothing trusts it.
create sequence cellwright.gated_classes minvalue -9223372036854775808;
select setval('cellwright.gated_classes', 0);
create function cellwright.class_of(owner text) returns bigint
language sql immutable return 1::bigint << (hashtext(owner) & 63);
create index on cellwright.gates (cellwright.class_of(organization_id));

create function cellwright.set_gates(owner text, wanted text[]) returns void
language sql as $$
  -- First, since its row lock puts changes in order.
  update cellwright.cell set fence_version = fence_version + 1;
  select setval('cellwright.latest_fence_version', fence_version) from cellwright.cell;
  delete from cellwright.gates where organization_id = owner and gate <> all (wanted);
  insert into cellwright.gates select owner, unnest(wanted) on conflict do nothing;
  select setval('cellwright.gated_classes',
    case when exists (select from cellwright.gates where cellwright.class_of(organization_id) = class)
    then classes | class else classes & ~class end)
  from cellwright.class_of(owner) class, coalesce(pg_sequence_last_value('cellwright.gated_classes'), -1) classes;
$$;

grant usage on schema cellwright to public;
grant select on cellwright.cell, cellwright.fences to public;

-- The tenant tables. Owner templates go by position, not by name, and so outlast the application's renames.
create table cellwright.tables (
  name text primary key,
  -- For format(): the owner of row r, where argument n names relations[n], or its column attnums[n].
  owner_template text not null,
  relations regclass[] not null,
  attnums smallint[] not null
);

-- Null once a table or column that it needs is gone.
create function cellwright.owner_expression(table_name text) returns text
language sql stable as $$
  select case when array_position(names, null) is null then format(owner_template, variadic names) end
  from cellwright.tables t,
    lateral (
      select array_agg(case when ref.attnum = 0 then c.oid::regclass::text else quote_ident(a.attname) end order by n)
      from unnest(t.relations, t.attnums) with ordinality ref(relation, attnum, n)
      left join pg_class c on c.oid = ref.relation
      left join pg_attribute a on a.attrelid = ref.relation and a.attnum = ref.attnum and not a.attisdropped
    ) present(names)
  where t.name = table_name
$$;

-- The slow way to an owner, taken between a schema migration and the next install.
create function cellwright.owner_of(table_name text, tenant_row anyelement) returns text
language plpgsql as $$
declare
  owner text;
begin
  execute format('select %s from (select ($1).*) r', coalesce(cellwright.owner_expression(table_name), 'null'))
    into owner using tenant_row;
  return owner;
exception when syntax_error_or_access_rule_violation then
  return null;
end $$;

-- A writer takes a shared advisory lock before it reads the gates. Nobody ever asks for one exclusively:
-- whoever changes a gate commits, lists the holders, and waits for them. So no write queues, and none starves.
-- The hash is signed, so it is added to the middle of the keys that begin with 63770001.
create function cellwright.organization_lock(owner text) returns bigint
language sql immutable return x'6377000180000000'::bigint + hashtext(owner);
-- Stands for any organization in a transaction that writes too many to lock each.
create function cellwright.wide_lock() returns bigint
language sql immutable return x'6377000200000000'::bigint;
-- Taken for a row whose parent cannot be seen yet.
create function cellwright.stray_lock() returns bigint
language sql immutable return x'6377000200000001'::bigint;

create function cellwright.snapshot_is_stale() returns boolean
language plpgsql set search_path = pg_catalog, pg_temp as $$
begin
  return (select fence_version from cellwright.cell)
    is distinct from pg_sequence_last_value('cellwright.latest_fence_version');
end $$;

create function cellwright.sees_committed_gates() returns boolean
language sql return current_setting('transaction_isolation') = 'read committed' or not cellwright.snapshot_is_stale();

-- The committed gates, whatever the caller's snapshot shows.
create function cellwright.gates_of(owner text) returns text[]
language plpgsql as $$
declare
  candidate text;
  present text[] := '{}';
begin
  if cellwright.sees_committed_gates() then
    return array(select gate from cellwright.gates where organization_id = owner);
  end if;
  -- A unique index sees past any snapshot, so try each gate against it and take the attempt back.
  foreach candidate in array array['capturing', 'held', 'sealed'] loop
    begin
      insert into cellwright.gates values (owner, candidate);
      raise sqlstate 'CW000';
    exception
      when unique_violation then present := present || candidate;
      when sqlstate 'CW000' then null;
    end;
  end loop;
  return present;
end $$;

create function cellwright.refuse() returns void
language plpgsql as $$
begin
  raise sqlstate 'CW001' using message = 'This organization is currently in read-only mode.';
end $$;

-- The steps of the usual write. Their names are bound here, whatever the caller's search path, and they are inlined.
create function cellwright.is_admitted(owner text) returns boolean
language sql return owner = current_setting('cellwright.admitted', true);
-- Only until an organization is admitted: the locks of further ones have to be counted.
create function cellwright.announce_first(owner text) returns boolean
language sql return (current_setting('cellwright.admitted', true) <> '') is not true
  and pg_try_advisory_xact_lock_shared(cellwright.organization_lock(owner));
-- Never null, or the AND that follows it would go on to admit the organization.
create function cellwright.class_is_ungated(owner text) returns boolean
language sql return (pg_sequence_last_value('cellwright.gated_classes') & cellwright.class_of(owner) = 0) is true;
-- The lock makes any new gate wait for this transaction, so its next rows need not ask again.
create function cellwright.mark_admitted(owner text) returns boolean
language sql return set_config('cellwright.admitted', owner, true) is not null;

-- Announces a write, and returns the gates that it must pass; null if there are none.
create function cellwright.admit(owner text) returns text[]
language plpgsql as $$
declare
  -- Lock slots are shared by the whole server, and a cell-wide UPDATE must not use them up.
  most_locks constant int := 16;
  locks int := coalesce(nullif(current_setting('cellwright.locks', true), ''), '0');
  gates text[];
  ignored text;
begin
  ignored := pg_advisory_xact_lock_shared(
    case when locks < most_locks then cellwright.organization_lock(owner) else cellwright.wide_lock() end);
  gates := cellwright.gates_of(owner);
  if gates = '{}' then
    ignored := cellwright.mark_admitted(owner);
    ignored := set_config('cellwright.locks', (locks + 1)::text, true);
    return null;
  end if;
  if locks >= most_locks then
    -- A switch waits for this lock alone, so that neighbours cannot lengthen its pause.
    ignored := pg_advisory_xact_lock_shared(cellwright.organization_lock(owner));
    gates := cellwright.gates_of(owner);
  end if;
  return gates;
end $$;

-- Refuses the write, or says whether it must be logged.
create function cellwright.pass(gates text[], sign_in boolean) returns boolean
language plpgsql as $$
begin
  if 'sealed' = any (gates) then
    perform cellwright.refuse();
  elsif 'held' = any (gates) and sign_in is not true then
    -- By name, since a superuser is a member of every role. The current user here is the trigger's owner.
    perform cellwright.refuse() from cellwright.cell
    where coalesce(nullif(current_setting('role'), 'none'), session_user) <> all (maintenance_roles);
  end if;
  return 'capturing' = any (gates);
end $$;

-- A row with no owner may gain one when its parent commits, so every move under way must look at it.
create function cellwright.admit_stray() returns boolean
language plpgsql as $$
begin
  perform pg_advisory_xact_lock_shared(cellwright.stray_lock());
  return exists (select from cellwright.gates where gate = 'capturing');
end $$;

-- The newest transaction that gave a parent row to another organization, and with it the parent's descendants.
create sequence cellwright.latest_handover minvalue 0;
select setval('cellwright.latest_handover', 0);

create function cellwright.note_handover() returns void
language sql as $$
  select setval('cellwright.latest_handover',
    greatest(pg_current_xact_id()::text::bigint, pg_sequence_last_value('cellwright.latest_handover')))
$$;

-- Outside READ COMMITTED a parent is looked up in the past. Where a move could then miss the write, it is retried.
create function cellwright.require_current_parent(stray boolean) returns void
language plpgsql as $$
declare
  handover xid8 := pg_sequence_last_value('cellwright.latest_handover')::text;
  unseen boolean := handover >= pg_snapshot_xmin(pg_current_snapshot()) and handover <> pg_current_xact_id();
begin
  if (stray or unseen) and cellwright.snapshot_is_stale() then
    raise serialization_failure using message = 'A fence has changed since this transaction began.';
  elsif unseen then
    if exists (select from cellwright.gates where gate = 'capturing') then
      raise serialization_failure using message = 'A row has changed owner since this transaction began.';
    end if;
  end if;
end $$;

create function cellwright.lend_to_owner(fence regproc, tenant_table regclass) returns void
language plpgsql as $$
begin
  execute format('grant execute on function %s to %s', fence, (select relowner::regrole from pg_class where oid = tenant_table));
end $$;

create function cellwright.fence_truncate() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  fenced boolean;
begin
  perform pg_advisory_xact_lock_shared(cellwright.wide_lock());
  if current_setting('transaction_isolation') <> 'read committed' and cellwright.snapshot_is_stale() then
    raise serialization_failure using message = 'A fence has changed since this transaction began.';
  end if;
  if not exists (select from cellwright.gates) then
    return null;
  end if;
  execute format('select exists (select from %s r where %s in (select organization_id from cellwright.gates))',
    tg_relid::regclass, coalesce(cellwright.owner_expression(tg_argv[0]), 'null')) into fenced;
  -- A move cannot follow a TRUNCATE, even of rows that its snapshot has and this one has not.
  if fenced or exists (select from cellwright.gates where gate = 'capturing') then
    perform cellwright.refuse();
  end if;
  return null;
end $$;
revoke execute on function cellwright.fence_truncate from public;
