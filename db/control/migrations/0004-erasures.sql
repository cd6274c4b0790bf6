-- What an erasure found, or has removed so far, besides rows.
alter table control.operations add findings jsonb not null default '{}';

create table control.erasure_receipts (
  organization_id text primary key,
  receipt json not null
);
create trigger append_only before update or delete or truncate on control.erasure_receipts
  execute function control.refuse_change();
alter table control.erasure_receipts enable always trigger append_only;
