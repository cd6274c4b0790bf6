create table control.idempotency_keys (
  caller text,
  key text,
  attempt uuid not null,
  fingerprint bytea not null,
  -- Null while the first request runs.
  reply json,
  organization_id text references control.organizations on delete cascade,
  expires_at timestamptz not null,
  primary key (caller, key)
);
create index on control.idempotency_keys (organization_id);
create index on control.idempotency_keys (expires_at);
