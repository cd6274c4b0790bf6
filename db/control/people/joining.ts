import { Refusal } from '../../../domain/errors';
import type { Actor } from '../../../domain/lifecycle';
import { isFindable, whyNotJoin, type Candidate } from '../../../domain/people/joining';
import type { Grant, Membership, Resource } from '../../../domain/people/resource';
import type { Reader, Session } from '../../postgres';
import { audit } from '../audit';
import { withdrawInvitations } from './invitations';
import { addMember } from './members';
import { saveMembership } from './memberships';
import { isClosed } from './settings';

export type Named = { userId: number } | { username: string };

function whoIs(named: Named): [where: string, value: unknown] {
  return 'userId' in named ? ['id = $1', named.userId] : ['lower(username) = lower($1)', named.username];
}

export async function findCandidate(
  control: Reader,
  organizationId: string,
  named: Named,
): Promise<Candidate | undefined> {
  const [where, value] = whoIs(named);
  const [candidate] = await control.rows<Candidate>(
    `select id::float8, username, kind, state,
       (select state from control.organization_users where organization_id = $2 and user_id = u.id) as "row",
       home_organization_id <> $2 and (${isClosed('$2')} or ${isClosed('u.home_organization_id')}) as "isAcrossBoundary",
       (select delegation and not isolated from control.organizations where id = $2) as delegation
     from control.users u where ${where}`,
    [value, organizationId],
  );
  return candidate;
}

/** Keeps the user from being re-homed or deleted until the transaction ends. */
export async function holdCandidate(
  tx: Session,
  organizationId: string,
  named: Named,
): Promise<Candidate | undefined> {
  const [where, value] = whoIs(named);
  // Apart from the read, whose snapshot would be from before the wait.
  await tx.run(`select from control.users where ${where} for share`, [value]);
  return findCandidate(tx, organizationId, named);
}

/** Unless `isKnown`, a user who cannot be found from here gets the answer of one who does not exist. */
export async function requireJoinable(
  tx: Session,
  organizationId: string,
  named: Named,
  isKnown: boolean,
): Promise<Candidate> {
  const candidate = await holdCandidate(tx, organizationId, named);
  if (!candidate || !(isKnown || isFindable(candidate)))
    throw new Refusal('user_not_found', 'There is no such user.');
  const refusal = whyNotJoin(candidate);
  if (refusal) throw refusal;
  return candidate;
}

/** Makes an active membership. Where the organization delegates, that joins it too. */
export async function admit(
  tx: Session,
  resource: Resource,
  { id: userId, delegation }: Candidate,
  { role, customRoleId }: Grant,
  actor: Actor,
): Promise<Membership> {
  const { id: resourceId, organizationId } = resource;
  if (delegation && (await addMember(tx, organizationId, userId, 'member')))
    await audit(tx, organizationId, {
      event: 'member.added',
      actor,
      details: { userId, role: 'member', resourceId },
    });
  await audit(tx, organizationId, {
    event: 'membership.granted',
    actor,
    details: { userId, resourceId, role, customRoleId },
  });
  // An older invitation to their address would let them overrule this role.
  await withdrawInvitations(tx, resourceId, userId);
  return saveMembership(tx, resource, userId, { role, customRoleId, state: 'active' });
}
