// Who belongs to an organization. Memberships are of its groups and projects.
import { Refusal } from '../../../domain/errors';
import type { Visibility } from '../../../domain/people/resource';
import type { Member, MemberState, Role } from '../../../domain/people/user';
import { stateNamed, type State } from '../../../domain/states';
import { exists, type Reader, type Session } from '../../postgres';

const MEMBERS = `select user_id::float8 as "userId", username, role, m.state
  from control.organization_users m join control.users on id = user_id where organization_id = $1`;

/** How a user stands to an organization. Only a member has a role. */
export async function findStanding(
  control: Reader,
  organizationId: string,
  userId: number,
): Promise<{ role: Role | null; isBanned: boolean; state: State; visibility: Visibility } | undefined> {
  const [row] = await control.rows<{
    role: Role | null;
    isBanned: boolean;
    state: number;
    visibility: Visibility;
  }>(
    `select case m.state when 'active' then role end as role, m.state is not distinct from 'banned' as "isBanned",
       o.state, visibility
     from control.organizations o left join control.organization_users m on organization_id = id and user_id = $2
     where id = $1`,
    [organizationId, userId],
  );
  return row && { ...row, state: stateNamed(row.state) };
}

/** False if they have a row already, in whatever role or state. */
export async function addMember(
  tx: Session,
  organizationId: string,
  userId: number,
  role: Role,
): Promise<boolean> {
  const query = 'insert into control.organization_users values ($1, $2, $3) on conflict do nothing';
  return (await tx.run(query, [organizationId, userId, role])) === 1;
}

export async function getMember(control: Reader, organizationId: string, userId: number): Promise<Member> {
  const [member] = await control.rows<Member>(`${MEMBERS} and user_id = $2`, [organizationId, userId]);
  if (member) return member;
  throw new Refusal('user_not_found', `User ${userId} is not a member of organization ${organizationId}.`);
}

export function listMembers(
  control: Reader,
  organizationId: string,
  limit: number,
  cursor = '0',
): Promise<Member[]> {
  return control.rows(`${MEMBERS} and user_id > $2 order by user_id limit $3`, [
    organizationId,
    cursor,
    limit,
  ]);
}

/** The caller holds the organization, so two owners cannot each go counting on the other. */
export async function requireAnotherOwner(
  tx: Session,
  organizationId: string,
  userId: number,
): Promise<void> {
  const owners = `select from control.organization_users m join control.users u on u.id = user_id
    where organization_id = $1 and role = 'owner' and m.state = 'active'`;
  const isLast = `${owners} and user_id = $2 and not exists (${owners} and user_id <> $2 and u.state = 'active')`;
  if (!(await exists(tx, isLast, [organizationId, userId]))) return;
  throw new Refusal(
    'last_owner',
    `User ${userId} is the last owner of organization ${organizationId}. Make another member an owner first.`,
  );
}

export async function changeMember(
  tx: Session,
  organizationId: string,
  userId: number,
  { role, state }: { role: Role; state: MemberState },
): Promise<void> {
  if (role !== 'owner') await requireAnotherOwner(tx, organizationId, userId);
  await tx.run(
    'update control.organization_users set role = $3, state = $4 where organization_id = $1 and user_id = $2',
    [organizationId, userId, role, state],
  );
}

/** False if they are not a member. */
export async function setSeatUse(
  tx: Session,
  organizationId: string,
  userId: number,
  usesSeat: boolean,
): Promise<boolean> {
  const query = `update control.organization_users set uses_seat = $3
    where organization_id = $1 and user_id = $2 and state = 'active'`;
  return (await tx.run(query, [organizationId, userId, usesSeat])) === 1;
}
