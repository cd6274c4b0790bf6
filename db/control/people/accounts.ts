import { randomBytes } from 'node:crypto';
import { Refusal } from '../../../domain/errors';
import { TOP_LEVEL_CLAIM } from '../../../domain/people/resource';
import type { Claim } from '../../../domain/topology';
import type { User } from '../../../domain/people/user';
import { exists, type Reader, type Session } from '../../postgres';
import { claim, claimAnew, release } from '../claims';
import { lockOrganization } from '../organizations';
import { addressOf } from './invitations';
import { addMember, requireAnotherOwner } from './members';
import { createResource } from './resources';
import { isClosed } from './settings';
import { insertUser, setUserState, type UserDraft } from './users';

function namesOf({ username, email }: UserDraft): Claim[] {
  return [{ type: 'username', value: username }, ...(email ? [{ type: 'email', value: email }] : [])];
}

function claimsOf(user: User): Claim[] {
  return [
    ...namesOf(user),
    ...(user.kind === 'human' ? [{ type: TOP_LEVEL_CLAIM, value: user.username }] : []),
  ];
}

/** The caller holds the home organization, which keeps two of its users from taking one name at once. */
export async function createUser(tx: Session, draft: UserDraft): Promise<User> {
  const { username, kind, homeOrganizationId: organizationId } = draft;
  await claimAnew(tx, organizationId, namesOf(draft));
  const user = await insertUser(tx, draft);
  if (kind !== 'ghost') await addMember(tx, organizationId, user.id, 'member');
  if (kind === 'human') {
    const naming = { name: username, path: username, visibility: 'private' } as const;
    await createResource(tx, {
      ...naming,
      organizationId,
      kind: 'personal',
      parentId: null,
      userId: user.id,
    });
  }
  return user;
}

export async function createBot(
  tx: Session,
  home: string,
  kind: User['kind'],
  alias: string | null,
): Promise<User> {
  const namesake = 'select from control.users where home_organization_id = $1 and lower(alias) = lower($2)';
  if (await exists(tx, namesake, [home, alias])) throw new Refusal('claim_taken', 'That alias is taken.');
  // Random, so that nobody can take it first.
  const username = `${kind}_${randomBytes(12).toString('hex')}`;
  return createUser(tx, {
    username,
    email: null,
    emailVerified: false,
    admin: false,
    kind,
    alias,
    homeOrganizationId: home,
  });
}

/** Creates it when first needed. The caller holds the organization. */
export async function ghostOf(tx: Session, organizationId: string): Promise<number> {
  const query = `select id::float8 from control.users where home_organization_id = $1 and kind = 'ghost'`;
  const [ghost] = await tx.rows<{ id: number }>(query, [organizationId]);
  return (ghost ?? (await createBot(tx, organizationId, 'ghost', null))).id;
}

/** Those in which they have a row, of whatever state. */
export async function organizationsOf(control: Reader, userId: number): Promise<string[]> {
  const query = 'select organization_id as id from control.organization_users where user_id = $1 order by 1';
  return (await control.rows<{ id: string }>(query, [userId])).map(({ id }) => id);
}

export async function markDeleting(tx: Session, userId: number): Promise<void> {
  await setUserState(tx, userId, 'deleting');
  for (const id of await organizationsOf(tx, userId)) {
    // Held, so that no other owner can step down counting on this one.
    await lockOrganization(tx, id);
    await requireAnotherOwner(tx, id, userId);
  }
}

/** Their memberships and their personal namespace go with the row. */
export async function deleteUser(tx: Session, user: User): Promise<void> {
  await release(tx, user.homeOrganizationId, claimsOf(user));
  await tx.run(`delete from control.invitations where email = ${addressOf('$1')}`, [user.id]);
  await tx.run('delete from control.users where id = $1', [user.id]);
}

/** Takes their names and their personal namespace along. They stay a member of the former home. */
export async function rehome(tx: Session, user: User, home: string): Promise<void> {
  const { id, kind, homeOrganizationId: former } = user;
  const refuse = (why: string): never => {
    throw new Refusal('cannot_join', `Cannot re-home user ${id}: ${why}.`);
  };
  if (kind !== 'human') refuse('a bot stays in its organization');
  const rows = 'select from control.organization_users m where user_id = $1';
  if (await exists(tx, `${rows} and organization_id = $2 and state <> 'active'`, [id, home]))
    refuse('they are banned from the new home, or being removed from it');
  const elsewhere = `${rows} and state = 'active' and organization_id not in ($2, $3) and ${isClosed('$2')}`;
  if (await exists(tx, elsewhere, [id, home, former]))
    refuse('the new home is isolated, so remove them from their other organizations first');
  const personal = 'select id from control.resources where user_id = $1';
  // The application's rows for them would stay behind in the former home.
  if (await exists(tx, `select from control.resources where parent_id = (${personal})`, [id]))
    refuse('their personal namespace holds projects');

  await release(tx, former, claimsOf(user));
  await claim(tx, home, claimsOf(user), true);
  await tx.run('update control.users set home_organization_id = $2 where id = $1', [id, home]);
  await tx.run('update control.resources set organization_id = $2 where user_id = $1', [id, home]);
  await addMember(tx, home, id, 'member');
}
