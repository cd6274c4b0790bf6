-- Names that are unique across the cluster, each leading to one organization and so to its cell.
create table control.claims (
  type text,
  -- In lower case.
  value text,
  organization_id text not null references control.organizations on delete cascade,
  -- False while the record that it stands for may not exist in the cell yet.
  confirmed boolean not null,
  -- Of an application's unconfirmed claim: the workflow that watches it, and when that gives it up.
  reservation uuid,
  expires_at timestamptz,
  primary key (type, value)
);
create index on control.claims (organization_id, reservation);

create table control.users (
  id bigint generated always as identity primary key,
  username text not null,
  email text not null,
  admin boolean not null default false,
  home_organization_id text not null references control.organizations on delete cascade,
  created_at timestamptz not null default now()
);
create index on control.users (home_organization_id);

create table control.organization_users (
  organization_id text references control.organizations on delete cascade,
  user_id bigint references control.users on delete cascade,
  role text not null check (role in ('owner', 'member')),
  primary key (organization_id, user_id)
);
create index on control.organization_users (user_id);
