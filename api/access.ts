import { findStanding } from '../db/control/people/members';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { organizationIdSchema } from '../domain/organization';
import { maySee, type Role } from '../domain/people/user';
import type { Caller } from './auth';
import type { Route } from './route';

const ORGANIZATION = '/v1/organizations/{id}';

/** The organization that a route's path names, if it does. */
export function organizationIn({ path }: Route, pathId: unknown): string | undefined {
  return path.startsWith(ORGANIZATION) ? organizationIdSchema.safeParse(pathId).data : undefined;
}

/** Runs before the input is read, so that no other refusal can tell a stranger about an organization. */
export async function authorize(
  control: Reader,
  { access = 'admin', method, path }: Route,
  { actor, isAdmin, isReader }: Caller,
  pathId: unknown,
): Promise<void> {
  if (isReader && method !== 'get') throw new Refusal('forbidden', 'This token may only read.');
  if (isAdmin || access === 'user') return;
  if (access === 'visitor') return void (await requireSight(control, pathId, actor.userId!, true));
  const role = path.startsWith(ORGANIZATION) ? await requireRole(control, pathId, actor.userId!) : undefined;
  if (access === 'admin') throw new Refusal('forbidden', 'Only an admin may do this.');
  if (role !== 'owner' && role !== access) throw new Refusal('forbidden', 'Only an owner may do this.');
}

export async function requireRole(control: Reader, organizationId: unknown, userId: number): Promise<Role> {
  return (await requireSight(control, organizationId, userId, false))!;
}

/** An organization that a user may not see gets the very answer of one that does not exist. */
async function requireSight(
  control: Reader,
  organizationId: unknown,
  userId: number,
  admitsVisitors: boolean,
): Promise<Role | null> {
  const id = organizationIdSchema.safeParse(organizationId).data;
  const standing = id && (await findStanding(control, id, userId));
  if (standing && maySee(standing.role ?? 'member', standing.state)) {
    const { role, visibility, isBanned } = standing;
    if (role || (admitsVisitors && visibility === 'public' && !isBanned)) return role;
  }
  throw new Refusal('organization_not_found', 'There is no such organization.');
}
