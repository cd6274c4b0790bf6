import { decide, MAX_CHECKS, type Check, type Facts, type Verdict } from '../../../domain/people/access';
import { Refusal } from '../../../domain/errors';
import { LEVELS } from '../../../domain/people/roles';
import { stateNamed } from '../../../domain/states';
import type { Reader } from '../../postgres';

/** Selects a user's roles, each with the resource that it starts at. */
export function grantsOf(user: string): string {
  return `select resource_id, role as level, custom_role_id, null::bigint as group_id
    from control.memberships where user_id = ${user} and state = 'active'
    union all
    select s.resource_id, least(m.role, s.max_role), null, s.group_id
    from control.shares s join control.resources invited on invited.id = s.group_id
    join control.memberships m on m.resource_id = any (invited.ancestry) and m.user_id = ${user}
    where m.state = 'active' and m.role > ${LEVELS.minimal_access} and exists (select from control.organization_users
      where organization_id = invited.organization_id and user_id = ${user} and state = 'active')`;
}

/** Selects the ancestry of each resource of organization $1 whose parents a user gets to see. */
export function linesAbove(user: string): string {
  return `select (select ancestry from control.resources where id = resource_id) from control.memberships
    where organization_id = $1 and user_id = ${user} and state = 'active' and role > ${LEVELS.minimal_access}`;
}

// Minimal access stays where it was given. Every other role reaches all that lies below.
const FACTS = `
  select n::int, o.state as "organizationState", coalesce(r.visibility, o.visibility) = 'public' as "isPublic",
    (select json_build_object('state', state, 'admin', admin) from control.users where id = c.user_id) as "user",
    (select json_build_object('role', role, 'state', state) from control.organization_users
      where organization_id = $1 and user_id = c.user_id) as "row",
    (select user_id::float8 from control.resources where id = r.ancestry[1]) as "personalTo",
    held.best, coalesce(held.abilities, '{}') as abilities,
    held.best is null and r.kind is not distinct from 'group'
      and exists (select from (${linesAbove('c.user_id')}) line where r.id = any (line.ancestry)) as "isMemberBelow"
  from unnest($2::bigint[], $3::bigint[]) with ordinality c(user_id, resource_id, n)
  join control.organizations o on o.id = $1
  left join control.resources r on r.id = c.resource_id and r.organization_id = $1
  cross join lateral (
    select (array_agg(json_build_object('level', level, 'through', coalesce(group_id, resource_id),
        'isShared', group_id is not null) order by level desc, group_id nulls first, resource_id))[1] as best,
      array_agg(ability) filter (where ability is not null) as abilities
    from (${grantsOf('c.user_id')}) g
    left join unnest((select abilities from control.custom_roles where id = custom_role_id)) ability on true
    where g.resource_id = any (r.ancestry) and (level > ${LEVELS.minimal_access} or g.resource_id = r.id)
  ) held
  where c.resource_id is null or r.id is not null`;

/** May these users do these things in this organization, and why? One query, so one snapshot, answers them all. */
export async function checkAccess(
  control: Reader,
  organizationId: string,
  checks: Check[],
): Promise<Verdict[]> {
  if (checks.length > MAX_CHECKS)
    throw new Refusal('invalid_request', `A batch holds at most ${MAX_CHECKS} checks.`);
  const rows = await control.rows<
    Omit<Facts, 'organizationState'> & { n: number; organizationState: number }
  >(FACTS, [organizationId, checks.map(({ userId }) => userId), checks.map(({ resourceId }) => resourceId)]);
  const facts = new Map(
    rows.map((row) => [row.n, { ...row, organizationState: stateNamed(row.organizationState) }]),
  );
  return checks.map((check, index) => decide(check, facts.get(index + 1)));
}
