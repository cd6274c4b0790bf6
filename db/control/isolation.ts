// The ties between one organization, always $1, and the others.
import { MOST_LISTED, type IsolationPlan, type Listing } from '../../domain/isolation';
import type { Actor } from '../../domain/lifecycle';
import { stateNumber } from '../../domain/states';
import { one, type Reader, type Session } from '../postgres';

const TIES = `with residents as materialized (
    select id, kind, username, email, home_organization_id as home from control.users where id in (
      select user_id from control.organization_users where organization_id = $1 and state = 'active'
      union select id from control.users where home_organization_id = $1)
  ), rehomed as (
    select * from residents where home <> $1
  ), brought as (
    select id, user_id from control.resources where user_id in (select id from rehomed)
  ), inside as (
    select id from control.resources where organization_id = $1 union select id from brought
  ), crossing_memberships as (
    select m.*, u.id is not null as of_resident from control.memberships m
      left join residents u on u.id = m.user_id left join inside i on i.id = m.resource_id
    where (u.id is null) <> (i.id is null)
  ), crossing_shares as (
    select s.* from control.shares s left join inside a on a.id = s.resource_id left join inside b on b.id = s.group_id
    where (a.id is null) <> (b.id is null)
  ), leaving as (
    -- A ban is the other organization's decision, and stays.
    select o.* from control.organization_users o join residents u on u.id = o.user_id
    where organization_id <> $1 and state <> 'banned'
  ), ended as (
    select user_id, organization_id from leaving
    union select user_id, organization_id from crossing_memberships where of_resident
  ), neighbours as (
    select organization_id as id from ended union select home from rehomed
    union select organization_id from control.resources r join crossing_shares s on r.id in (s.resource_id, s.group_id)
      where organization_id <> $1
  )`;

const UNCHANGEABLE = (['read_only_initialization', 'read_only', 'deletion_in_progress'] as const).map(
  stateNumber,
);

function listing(query: string): string {
  return `(with found as (${query}) select json_build_object('count', (select count(*) from found),
    'first', (select coalesce(json_agg(f), '[]') from (select * from found order by 1, 2 limit ${MOST_LISTED}) f)))`;
}

const OBSTACLES = `
  select 1, format('user %s has their home in organization %s, which is isolated; remove or re-home them.', u.id, home) as text
    from rehomed u join control.organizations o on o.id = home where isolated
  union all select 2, format('user %s is a bot of organization %s; remove it.', id, home)
    from rehomed where kind <> 'human'
  union all select 3, format('user %s would leave organization %s without an owner; give it another.', user_id, organization_id)
    from leaving l where role = 'owner' and state = 'active' and not exists (
      select from control.organization_users o join control.users u on u.id = o.user_id
      where o.organization_id = l.organization_id and o.role = 'owner' and o.state = 'active' and u.state = 'active'
        and not exists (select from residents where id = o.user_id))
  -- The application's rows for those projects would stay behind in the former home.
  union all select 4, format('user %s has projects in their personal namespace; delete those, or remove the user.', user_id)
    from brought b where exists (select from control.resources where parent_id = b.id)
  union all select 5, format('organization %s would change too, but is frozen or being erased; wait for that to end.', id)
    from neighbours join control.organizations using (id) where state in (${UNCHANGEABLE.join(', ')})`;

/** What isolating it would change, and what stands in the way, at one snapshot. */
export async function surveyTies(
  control: Reader,
  organizationId: string,
): Promise<{ plan: IsolationPlan; obstacles: string[] }> {
  const { obstacles, ...plan } = await one<IsolationPlan & { obstacles: Listing<{ text: string }> }>(
    control,
    `${TIES} select
       ${listing('select id as "userId", home as "from" from rehomed')} as rehomed,
       ${listing('select user_id as "userId", organization_id as "organizationId" from ended')} as "membershipsEnded",
       ${listing('select user_id as "userId", resource_id as "resourceId" from crossing_memberships where not of_resident')} as "outsidersRemoved",
       ${listing('select resource_id as "resourceId", group_id as "groupId" from crossing_shares')} as "sharesRemoved",
       ${listing(OBSTACLES)} as obstacles`,
    [organizationId],
  );
  const unnamed = obstacles.count - obstacles.first.length;
  const named = obstacles.first.map(({ text }) => text);
  return { plan, obstacles: unnamed > 0 ? [...named, `and ${unnamed} more`] : named };
}

/** Keeps the ties as they are until the transaction ends. */
export async function lockTies(tx: Session, organizationId: string): Promise<void> {
  const neighbours = `select from control.organizations where id in (select id from neighbours) order by id for no key update`;
  // Organizations come first, as in every other change. A new tie refers to a user or a resource, so those locks
  // wait for any that is being made, and the second pass takes the neighbour that it may have added.
  for (const lock of [
    neighbours,
    'select from control.users where id in (select id from residents) order by id for update',
    'select from control.resources where id in (select id from inside) order by id for update',
    neighbours,
  ]) {
    await tx.run(`${TIES} ${lock}`, [organizationId]);
  }
}

/** Carries out the plan. It is one statement, so that every part sees the ties as they were. */
export async function cutTies(tx: Session, organizationId: string, actor: Actor): Promise<void> {
  await tx.run(
    `${TIES}, shares_removed as (
       delete from control.shares where (resource_id, group_id) in (select resource_id, group_id from crossing_shares)
     ), memberships_removed as (
       delete from control.memberships where id in (select id from crossing_memberships)
     ), members_removed as (
       delete from control.organization_users
       where (organization_id, user_id) in (select organization_id, user_id from leaving)
     ), namespaces_moved as (
       update control.resources set organization_id = $1 where id in (select id from brought)
     ), claims_moved as (
       update control.claims set organization_id = $1 where (type, value) in (
         select unnest(array['username', 'path']), lower(username) from rehomed
         union all select 'email', lower(email) from rehomed)
     ), users_moved as (
       update control.users set home_organization_id = $1 where id in (select id from rehomed)
     ), audited as (
       -- No trail names the other organization, since owners read it.
       insert into control.audit_events (organization_id, event, actor, reason, details)
       select organization_id, event, $2, 'isolation', details from (
         select $1 as organization_id, 'user.rehomed' as event, jsonb_build_object('userId', id) as details from rehomed
         union all select organization_id, 'member.removed', jsonb_build_object('userId', user_id) from ended
         union all select organization_id, 'membership.removed', jsonb_build_object('userId', user_id, 'resourceId', resource_id)
           from crossing_memberships where not of_resident
         union all select organization_id, 'share.removed', jsonb_build_object('resourceId', resource_id, 'groupId', group_id)
           from crossing_shares join control.resources on id = resource_id) events
     )
     update control.organizations set isolated = true where id = $1`,
    [organizationId, actor],
  );
}

/** Those of these that only an isolation may mark isolated: they were created here, or have ties in the directory. */
export async function needingIsolation(tx: Session, ids: string[]): Promise<string[]> {
  const open = await tx.rows<{ id: string; adopted: boolean }>(
    `select id, exists (select from control.audit_events where organization_id = o.id and event = 'adopt') as adopted
     from control.organizations o where id = any ($1) and not isolated order by id for no key update`,
    [ids],
  );
  const needing = [];
  for (const { id, adopted } of open) {
    const isTied = async (): Promise<boolean> =>
      Object.values((await surveyTies(tx, id)).plan).some(({ count }) => count > 0);
    if (!adopted || (await isTied())) needing.push(id);
  }
  return needing;
}
