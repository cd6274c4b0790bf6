-- The fence. docs/architecture.md says why it is built this way.

create table cellwright.cell (
  only_row boolean primary key default true check (only_row),
  -- Set by the first install, so that two names in a configuration can never mean one database.
  name text,
  -- Rises with every change to a fence. One read of it tells a guard whether its cache still holds.
  fence_version bigint not null default 0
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
  -- Names the one attempt that may write an incoming copy.
  token bigint not null default 0
);

-- Rows only for organizations whose writes need attention, so it stays small and hot.
create table cellwright.gates (
  organization_id text,
  gate text check (gate in ('capturing', 'held', 'sealed')),
  primary key (organization_id, gate)
);

grant usage on schema cellwright to public;
grant select on cellwright.cell, cellwright.fences to public;
