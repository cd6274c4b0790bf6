import { findMembership } from '../db/control/users';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { organizationIdSchema } from '../domain/organization';
import { maySee, type Role } from '../domain/user';
import type { Caller } from './auth';
import type { Route } from './route';

/** Runs before the input is read, so that no other refusal can tell a stranger about an organization. */
export async function authorize(
  control: Reader,
  { access = 'admin', path }: Route,
  { actor, isAdmin }: Caller,
  pathId: unknown,
): Promise<void> {
  if (isAdmin || access === 'user') return;
  const isOfOrganization = path.startsWith('/v1/organizations/{id}');
  const role = isOfOrganization ? await requireRole(control, pathId, actor.userId!) : undefined;
  if (access === 'admin') throw new Refusal('forbidden', 'Only an admin may do this.');
  if (role !== 'owner' && role !== access) throw new Refusal('forbidden', 'Only an owner may do this.');
}

/** An organization that a user may not see gets the very answer of one that does not exist. */
export async function requireRole(control: Reader, organizationId: unknown, userId: number): Promise<Role> {
  const id = organizationIdSchema.safeParse(organizationId).data;
  const membership = id && (await findMembership(control, id, userId));
  if (membership && maySee(membership.role, membership.state)) return membership.role;
  throw new Refusal('organization_not_found', 'There is no such organization.');
}
