import { Refusal } from '../../domain/errors';
import { stateNamed, type State } from '../../domain/states';
import type { Member, Role, User } from '../../domain/user';
import { exists, one, type Reader, type Session } from '../postgres';
import { claim } from './claims';

const FIELDS = `id::float8, username, email, admin, home_organization_id as "homeOrganizationId",
  to_char(created_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"') as "createdAt"`;
const MEMBERS = `select user_id::float8 as "userId", username, role
  from control.organization_users join control.users on id = user_id where organization_id = $1`;

export async function findUser(control: Reader, id: number): Promise<User | undefined> {
  return (await control.rows<User>(`select ${FIELDS} from control.users where id = $1`, [id]))[0];
}

/** The caller holds the home organization, which keeps two of its users from taking one name at once. */
export async function createUser(tx: Session, draft: Omit<User, 'id' | 'createdAt'>): Promise<User> {
  const { username, email, admin, homeOrganizationId: home } = draft;
  const names = [
    { type: 'username', value: username },
    { type: 'email', value: email },
  ];
  // A claim is an organization's, so it does not stand between two users of one home.
  for (const { type, value } of names) {
    const query = 'select from control.claims where type = $1 and value = $2';
    if (await exists(tx, query, [type, value.toLowerCase()]))
      throw new Refusal('claim_taken', `That ${type} is taken.`);
  }
  await claim(tx, home, names, true);
  const user = await one<User>(
    tx,
    `insert into control.users (username, email, admin, home_organization_id) values ($1, $2, $3, $4)
     returning ${FIELDS}`,
    [username, email, admin, home],
  );
  await addMember(tx, home, user.id, 'member');
  return user;
}

export async function findMembership(
  control: Reader,
  organizationId: string,
  userId: number,
): Promise<{ role: Role; state: State } | undefined> {
  const [row] = await control.rows<{ role: Role; state: number }>(
    `select role, o.state from control.organization_users join control.organizations o on id = organization_id
     where id = $1 and user_id = $2`,
    [organizationId, userId],
  );
  return row && { ...row, state: stateNamed(row.state) };
}

/** False if they are a member already, in whatever role. */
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

/** The caller holds the organization, so two owners cannot each step down counting on the other. */
export async function changeRole(
  tx: Session,
  organizationId: string,
  userId: number,
  role: Role,
): Promise<void> {
  const members = 'control.organization_users';
  await tx.run(`update ${members} set role = $3 where organization_id = $1 and user_id = $2`, [
    organizationId,
    userId,
    role,
  ]);
  if (
    !(await exists(tx, `select from ${members} where organization_id = $1 and role = 'owner'`, [
      organizationId,
    ]))
  )
    throw new Refusal('last_owner', `User ${userId} is the last owner. Make another member an owner first.`);
}
