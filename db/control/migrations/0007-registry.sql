-- Every slug that is taken, or ever was. One that no namespace has any more is retired.
create table control.registry_slugs (slug text primary key check (slug = lower(slug)));

-- Leads from a slug or an id to an organization, and so to the cell that has the namespace.
create table control.registry_claims (
  id uuid primary key,
  slug text not null unique references control.registry_slugs,
  organization_id text not null references control.organizations on delete cascade,
  -- Platform, entity type and entity id.
  anchor text[] not null,
  -- What to create in the cell. Null once the claim is confirmed.
  draft jsonb,
  purged boolean not null default false,
  -- Kept here, where neither a freeze nor a move can delay it.
  blocked_at timestamptz
);
create index on control.registry_claims (organization_id);
create index on control.registry_claims (anchor);

-- Not in the cell, since a frozen organization's downloads are usage too.
create table control.registry_usage (
  namespace_id uuid references control.registry_claims on delete cascade,
  id text,
  position bigint generated always as identity,
  metric text not null,
  quantity bigint not null,
  billing_entity_type text not null,
  billing_entity_id text not null,
  created_at timestamptz not null default now(),
  primary key (namespace_id, id)
);
create index on control.registry_usage (namespace_id, position);
