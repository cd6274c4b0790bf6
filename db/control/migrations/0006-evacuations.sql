create table control.evacuations (
  id uuid primary key,
  position bigint generated always as identity unique,
  source text not null references control.cells,
  destination text not null references control.cells,
  options jsonb not null,
  actor jsonb not null,

  status text not null default 'planning',
  -- Why it starts no more moves.
  cause jsonb,
  aborted_by jsonb,
  -- An error that is being retried.
  trouble jsonb,
  decisions jsonb not null default '[]',
  -- What the source held when it was planned, and then when it ended.
  remaining jsonb,

  created_at timestamptz not null default now(),
  finished_at timestamptz
);
create unique index one_evacuation_per_cell on control.evacuations (source) where finished_at is null;

-- No foreign key to the organization, which may be erased while it waits its turn.
create table control.evacuees (
  evacuation_id uuid references control.evacuations,
  organization_id text,
  position bigint not null,
  state text not null default 'pending',
  -- Set in the transaction that creates the move, so that none is started twice or forgotten.
  move_id uuid references control.operations,
  obstacle text,
  why text,
  pause_ms float8,
  primary key (evacuation_id, organization_id)
);
create index on control.evacuees (evacuation_id, state, position);
