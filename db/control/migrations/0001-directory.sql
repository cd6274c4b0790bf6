-- Numbers revisions and epochs. One sequence for all, so they keep rising even if an id is used again.
create sequence control.clock;

create table control.cells (
  name text primary key,
  address text
);

create table control.organizations (
  id text primary key,
  -- Null for an adopted organization, until it is renamed.
  name text,
  path text,
  -- Orders pages.
  position bigint generated always as identity unique,
  state smallint not null default 0,
  state_metadata jsonb not null default '{}',
  lock_version int not null default 0,
  soft_deleted_at timestamptz,
  -- An admin has allowed it to be deleted although it is not empty.
  contents_waived boolean not null default false,
  isolated boolean not null default false,
  -- Whether it may be frozen and moved. Null follows the configuration.
  read_only_mode boolean,
  -- A drain has finished, and state 6 follows once the cell refuses writes.
  closing boolean not null default false,
  -- Rises with every change that could bear on a fence.
  revision bigint not null default nextval('control.clock'),
  created_at timestamptz not null default now()
);

create table control.routes (
  organization_id text primary key references control.organizations on delete cascade,
  cell text not null references control.cells,
  epoch bigint not null default 0
);
create index on control.routes (cell);

-- The commands applied so far, which makes a retried one a no-op.
create table control.commands (
  organization_id text references control.organizations on delete cascade,
  id uuid,
  primary key (organization_id, id)
);

-- No foreign key: the trail outlives its organization.
create table control.audit_events (
  id bigint generated always as identity primary key,
  organization_id text not null,
  event text not null,
  actor jsonb not null,
  reason text,
  details jsonb not null,
  created_at timestamptz not null default clock_timestamp()
);
create index on control.audit_events (organization_id, id);
-- Finds the highest id ever used.
create index on control.audit_events ((organization_id::numeric)) where organization_id ~ '^[0-9]+$';

create function control.refuse_change() returns trigger language plpgsql as $$
begin
  raise insufficient_privilege using message = format('%s is append-only', tg_table_name);
end $$;
create trigger append_only before update or delete or truncate on control.audit_events
  execute function control.refuse_change();
alter table control.audit_events enable always trigger append_only;

create table control.id_ranges (
  sequence text not null,
  cell text not null references control.cells,
  first bigint not null,
  last bigint not null check (last > first),
  primary key (sequence, first)
);
