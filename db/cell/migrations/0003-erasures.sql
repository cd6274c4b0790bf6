-- Counted in the transactions that delete, so a receipt is exact however often its erasure was interrupted.
create table cellwright.erased_rows (
  organization_id text,
  table_name text,
  rows bigint not null,
  primary key (organization_id, table_name)
);
