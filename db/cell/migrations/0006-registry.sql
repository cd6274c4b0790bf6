-- Tenant tables like the application's: domain/registry/tenancy.ts maps them, and install fences them.

create table cellwright.registry_namespaces (
  id uuid primary key,
  -- The organization that the anchor names, or lies in.
  organization_id text not null,
  slug text not null,
  platform text not null,
  entity_type text not null,
  entity_id text not null,
  billing_entity_type text not null,
  billing_entity_id text not null,
  suspended_at timestamptz,
  disabled_at timestamptz,
  deleted_at timestamptz,
  -- Fixed at deletion, so that a shorter window does not break a promise already made.
  purge_at timestamptz check ((purge_at is null) = (deleted_at is null)),
  purged_at timestamptz check (purged_at is null or deleted_at is not null),
  created_at timestamptz not null default now()
);
create index on cellwright.registry_namespaces (organization_id);

create table cellwright.registry_repositories (
  namespace_id uuid references cellwright.registry_namespaces,
  name text,
  format text not null,
  type text not null,
  visibility text not null,
  primary key (namespace_id, name)
);

create function cellwright.refuse_renaming() returns trigger
language plpgsql as $$
begin
  raise integrity_constraint_violation using message = format('%s cannot be changed.', tg_argv[0]);
end $$;

create trigger permanent_id before update on cellwright.registry_namespaces for each row
  when (new.id <> old.id) execute function cellwright.refuse_renaming('The id of a namespace');
create trigger permanent_slug before update on cellwright.registry_namespaces for each row
  when (new.slug <> old.slug and current_setting('cellwright.audited_slug', true) is distinct from new.slug)
  execute function cellwright.refuse_renaming('The slug of a namespace');
create trigger permanent_name before update on cellwright.registry_repositories for each row
  when ((new.namespace_id, new.name) <> (old.namespace_id, old.name))
  execute function cellwright.refuse_renaming('The name or namespace of a repository');
