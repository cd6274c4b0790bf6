create table control.operations (
  id uuid primary key default gen_random_uuid(),
  kind text not null,
  organization_id text not null,
  epoch bigint not null default nextval('control.clock'),
  source text not null references control.cells,
  destination text references control.cells,
  options jsonb not null,
  actor jsonb not null,

  stage text not null default 'begun',
  outcome text check (outcome in ('committed', 'undone')),
  -- Why it was undone.
  cause jsonb,
  -- Of each cell's schema when it passed preflight.
  fingerprints text[],

  status text not null,
  step text,
  blockers jsonb not null default '[]',
  -- An error that is being retried.
  trouble jsonb,
  rows bigint not null default 0,
  total_rows bigint,

  created_at timestamptz not null default now(),
  frozen_at timestamptz,
  released_at timestamptz,
  finished_at timestamptz,
  purged_at timestamptz
);
create index on control.operations (organization_id, epoch);
create index on control.operations (kind, epoch);
create unique index one_exclusive_operation on control.operations (organization_id)
  where finished_at is null and kind <> 'freeze';

create table control.holds (
  organization_id text references control.organizations on delete cascade,
  reason text,
  operation_id uuid not null references control.operations,
  primary key (organization_id, reason)
);

-- A job is saved here, removed from its store, enqueued in another, and only then deleted from here.
create table control.jobs_in_transit (
  id bigint generated always as identity primary key,
  organization_id text not null,
  cell text not null,
  store text not null,
  job json not null,
  removed boolean not null default false,
  -- Fixed before the first enqueue, since only that cell can tell a second one from the first.
  target text
);
create index on control.jobs_in_transit (organization_id, id);
