import type { Grant, Membership, Resource } from '../../../domain/people/resource';
import { LEVELS, roleAt } from '../../../domain/people/roles';
import type { Reader, Session } from '../../postgres';
import { isDeleted } from '../organizations';
import { withdrawInvitations } from './invitations';

async function select(control: Reader, where: string, values: unknown[]): Promise<Membership[]> {
  const rows = await control.rows<Omit<Membership, 'role'> & { role: number }>(
    `select id::float8, organization_id as "organizationId", resource_id::float8 as "resourceId",
       user_id::float8 as "userId", role, custom_role_id::float8 as "customRoleId", state
     from control.memberships m where ${where}`,
    values,
  );
  return rows.map((row) => ({ ...row, role: roleAt(row.role) }));
}

export async function findResourceMembership(
  control: Reader,
  resourceId: number,
  userId: number,
): Promise<Membership | undefined> {
  return (await select(control, 'resource_id = $1 and user_id = $2', [resourceId, userId]))[0];
}

export interface MembershipFilter extends Partial<
  Pick<Membership, 'organizationId' | 'resourceId' | 'userId' | 'state'>
> {
  cursor?: string;
  limit: number;
}

/** Leaves out those of users who are banned or being removed, and a user's own in deleted organizations. */
export function listMemberships(control: Reader, filter: MembershipFilter): Promise<Membership[]> {
  const { organizationId, resourceId, userId, state, cursor = '0', limit } = filter;
  return select(
    control,
    `($1::text is null or organization_id = $1) and ($2::bigint is null or resource_id = $2)
     and ($3::bigint is null or user_id = $3) and ($4::text is null or state = $4)
     and not exists (select from control.organization_users u
       where u.organization_id = m.organization_id and u.user_id = m.user_id and u.state <> 'active')
     and ($3::bigint is null or not ${isDeleted('m.organization_id')})
     and id > $5 order by m.id limit $6`,
    [organizationId, resourceId, userId, state, cursor, limit],
  );
}

export async function saveMembership(
  tx: Session,
  { id, organizationId }: Resource,
  userId: number,
  { role, customRoleId, state }: Grant & Pick<Membership, 'state'>,
): Promise<Membership> {
  await tx.run(
    `insert into control.memberships (resource_id, user_id, organization_id, role, custom_role_id, state)
     values ($1, $2, $3, $4, $5, $6)
     on conflict (resource_id, user_id) do update set role = $4, custom_role_id = $5, state = $6`,
    [id, userId, organizationId, LEVELS[role], customRoleId, state],
  );
  return (await findResourceMembership(tx, id, userId))!;
}

/** An invitation to their address goes too, or it would let them back in. */
export async function deleteMembership(tx: Session, resourceId: number, userId: number): Promise<boolean> {
  const query = 'delete from control.memberships where resource_id = $1 and user_id = $2';
  // For a stranger nothing may change, or a vanished invitation would tell whose address it was.
  if ((await tx.run(query, [resourceId, userId])) === 0) return false;
  await withdrawInvitations(tx, resourceId, userId);
  return true;
}
