-- What an application in any language may ask of its cell.

-- The guard's policy, as a table. Each install writes it from the same function that the guard calls.
create table cellwright.policy (
  state smallint not null,
  -- Empty when there is no hold.
  reason text not null,
  residence text not null,
  maintenance boolean not null,
  access text not null,
  status int,
  code text,
  message text,
  retry_after int,
  read_only boolean not null,
  primary key (access, state, reason, residence, maintenance)
);

-- One row. Its status is null if the access is allowed; read_only says whether to show the banner.
create function cellwright.decide(
  organization_id text, access text,
  out status int, out code text, out message text, out retry_after int, out read_only boolean
) language plpgsql stable as $$
begin
  if pg_is_in_recovery() then
    raise object_not_in_prerequisite_state using message = 'A replica''s fences may be out of date. Ask the primary.';
  end if;
  select p.status, p.code, p.message, p.retry_after, p.read_only into status, code, message, retry_after, read_only
  from cellwright.cell c
  left join cellwright.fences f on f.organization_id = decide.organization_id
  join cellwright.policy p on (p.access, p.state, p.reason, p.residence, p.maintenance)
    = (decide.access, coalesce(f.state, 4), coalesce(f.reason, ''), coalesce(f.residence, 'home'), c.maintenance);
  if not found then
    raise invalid_parameter_value using message = 'The access must be read, write, job or exempt.';
  end if;
end $$;

-- Cell-wide work must leave these out: they are frozen, deleted, or only a copy.
create view cellwright.inactive_organizations as
  select organization_id as id from cellwright.fences where state <> 4 or residence <> 'home';

grant select on cellwright.policy, cellwright.inactive_organizations to public;

-- The view reads this alone, so its cost follows the inactive organizations and not all of them.
create index inactive_fences on cellwright.fences (organization_id) where state <> 4 or residence <> 'home';

-- Lets the application call cellwright.owner_expression.
grant select on cellwright.tables to public;
