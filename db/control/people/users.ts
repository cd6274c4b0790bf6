import { Refusal } from '../../../domain/errors';
import type { Visibility } from '../../../domain/people/resource';
import { stateNamed, type State } from '../../../domain/states';
import type { Member, MemberState, Role, User } from '../../../domain/people/user';
import { exists, one, type Reader, type Session } from '../../postgres';

const FIELDS = `id::float8, username, email, admin, kind, state, alias, home_organization_id as "homeOrganizationId",
  to_char(created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') as "createdAt"`;
const MEMBERS = `select user_id::float8 as "userId", username, role, m.state
  from control.organization_users m join control.users on id = user_id where organization_id = $1`;

export async function findUser(control: Reader, id: number): Promise<User | undefined> {
  return (await control.rows<User>(`select ${FIELDS} from control.users where id = $1`, [id]))[0];
}

export function listBots(control: Reader, home: string, limit: number, cursor = '0'): Promise<User[]> {
  return control.rows(
    `select ${FIELDS} from control.users u where home_organization_id = $1 and kind <> 'human' and id > $2
     order by u.id limit $3`,
    [home, cursor, limit],
  );
}

export type UserDraft = Omit<User, 'id' | 'state' | 'createdAt'>;

export function insertUser(tx: Session, draft: UserDraft): Promise<User> {
  const { username, email, admin, kind, alias, homeOrganizationId } = draft;
  return one(
    tx,
    `insert into control.users (username, email, admin, kind, alias, home_organization_id)
     values ($1, $2, $3, $4, $5, $6) returning ${FIELDS}`,
    [username, email, admin, kind, alias, homeOrganizationId],
  );
}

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
