-- Whether this transaction is one of Cellwright's own. Called immutable so that a trigger's WHEN, which is
-- planned anew for each statement, asks once and not for every row.
create function cellwright.is_mover() returns boolean
language plpgsql immutable as $$
begin
  return pg_catalog.current_setting('cellwright.mover', true) operator(pg_catalog.=) 'on' is true;
end $$;
grant execute on function cellwright.is_mover to public;

-- The keys of rows that changed while their organization was being copied.
create table cellwright.changes (
  organization_id text not null,
  table_name text not null,
  key jsonb not null,
  -- row: only this row. family: also the rows owned through it.
  -- handover: a family whose owner changed. handed: a handover that a round has applied once.
  kind text not null
);
create index on cellwright.changes (organization_id, table_name);

-- The settings keep a key's text from depending on the session that wrote it.
create function cellwright.log_change(owner text, table_name text, key record, kind text) returns void
language plpgsql set intervalstyle = 'postgres' set datestyle = 'iso, mdy' set extra_float_digits = 3
set lc_monetary = 'C' as $$
begin
  if owner is not null then
    insert into cellwright.changes values (owner, table_name, to_jsonb(key), kind);
  else
    insert into cellwright.changes
    select organization_id, table_name, to_jsonb(key), kind from cellwright.gates where gate = 'capturing';
  end if;
end $$;

-- The plan of an incoming copy. A range is marked in the transaction that fills it, so a retry knows exactly.
create table cellwright.copy_ranges (
  organization_id text,
  epoch bigint,
  position int,
  table_name text not null,
  after text[],
  through text[],
  planned_rows bigint not null,
  copied boolean not null default false,
  primary key (organization_id, epoch, position)
);
