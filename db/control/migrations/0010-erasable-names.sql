-- The part of an audit event that somebody chose or wrote. Unlike the event, it goes with its organization.
create table control.audit_notes (
  event_id bigint primary key,
  organization_id text not null references control.organizations on delete cascade,
  reason text,
  details jsonb not null
);
create index on control.audit_notes (organization_id);
-- The cascade runs inside a trigger, and so passes.
create trigger append_only before update or delete or truncate on control.audit_notes
  when (pg_trigger_depth() = 0) execute function control.refuse_change();
alter table control.audit_notes enable always trigger append_only;

-- A slug stays retired after an erasure, so only its SHA-256 is kept.
alter table control.registry_claims drop constraint registry_claims_slug_fkey;
alter table control.registry_slugs drop constraint registry_slugs_slug_check;
alter table control.registry_slugs alter slug type bytea using sha256(convert_to(slug, 'UTF8'));
alter table control.registry_slugs rename slug to digest;
