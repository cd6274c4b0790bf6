-- What routers and applications ask on every request of theirs. These queries take longer to plan than to run.
-- PL/pgSQL keeps their plans and, unlike a named prepared statement, works through any pooler.

-- The type `organization` has no claims: an id leads to its route directly.
create function control.classify(claim_type text, claim_value text) returns json language plpgsql stable as $$
declare
  owner_id text;
begin
  case claim_type
    when 'organization' then
      owner_id := claim_value;
    when 'registry_slug' then
      select organization_id into owner_id from control.registry_claims
      where slug = claim_value and draft is null and not purged;
    else
      select organization_id into owner_id from control.claims where type = claim_type and value = claim_value;
  end case;
  return (select json_build_object('organizationId', organization_id, 'cell', cell, 'epoch', epoch, 'address', address)
    from control.routes join control.cells on name = cell where organization_id = owner_id);
end $$;

-- A user's roles, each with the resource that it starts at. Level 5, minimal access, passes through no share.
create function control.grants_of(who bigint)
returns table (resource_id bigint, level smallint, custom_role_id bigint, group_id bigint) language sql stable as $$
  select resource_id, role, custom_role_id, null::bigint from control.memberships where user_id = who and state = 'active'
  union all
  select s.resource_id, least(m.role, s.max_role), null, s.group_id
  from control.shares s join control.resources invited on invited.id = s.group_id
  join control.memberships m on m.resource_id = any (invited.ancestry) and m.user_id = who
  where m.state = 'active' and m.role > 5 and exists (select from control.organization_users
    where organization_id = invited.organization_id and user_id = who and state = 'active')
$$;

-- The ancestry of each resource whose parents a user gets to see.
create function control.lines_above(organization text, who bigint)
returns table (ancestry bigint[]) language sql stable as $$
  select (select ancestry from control.resources where id = resource_id) from control.memberships
  where organization_id = organization and user_id = who and state = 'active' and role > 5
$$;

-- The Facts of domain/people/access.ts, or null if the organization has no such place.
-- Minimal access stays where it was given. Every other role reaches all that lies below.
create function control.access_facts(organization text, who bigint, place bigint) returns json
language plpgsql stable set plan_cache_mode = force_generic_plan as $$
begin
  return (select to_json(facts) from (
    select o.state as "organizationState", coalesce(r.visibility, o.visibility) = 'public' as "isPublic",
      (select json_build_object('state', state, 'admin', admin) from control.users where id = who) as "user",
      (select json_build_object('role', role, 'state', state) from control.organization_users
        where organization_id = organization and user_id = who) as "row",
      (select user_id from control.resources where id = r.ancestry[1]) as "personalTo",
      held.best, coalesce(held.abilities, '{}') as abilities,
      held.best is null and r.kind is not distinct from 'group' and exists (
        select from control.lines_above(organization, who) line where r.id = any (line.ancestry)) as "isMemberBelow"
    from control.organizations o
    left join control.resources r on r.id = place and r.organization_id = organization
    cross join lateral (
      select (array_agg(json_build_object('level', level, 'through', coalesce(group_id, resource_id),
          'isShared', group_id is not null) order by level desc, group_id nulls first, resource_id))[1] as best,
        array_agg(ability) filter (where ability is not null) as abilities
      from control.grants_of(who) g
      left join unnest((select abilities from control.custom_roles where id = custom_role_id)) ability on true
      where g.resource_id = any (r.ancestry) and (level > 5 or g.resource_id = r.id)
    ) held
    where o.id = organization and (place is null or r.id is not null)) facts);
end $$;
