// What a caller may touch, beyond the role in the organization that a route asks for.
import { checkAccess } from '../../../db/control/people/access';
import { findResource } from '../../../db/control/people/resources';
import { findUser } from '../../../db/control/people/users';
import type { Reader } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import type { Resource } from '../../../domain/people/resource';
import type { Action } from '../../../domain/people/roles';
import type { User } from '../../../domain/people/user';
import type { Caller } from '../../auth';

/** A resource that the caller may not see gets the very answer of one that does not exist. */
export async function requireAction(
  control: Reader,
  { actor, isAdmin }: Caller,
  { id, resourceId }: { id?: string; resourceId: number },
  action: Action,
): Promise<Resource> {
  const missing = new Refusal('not_found', 'There is no such group or project.');
  const resource = await findResource(control, resourceId);
  if (!resource || (id ?? resource.organizationId) !== resource.organizationId) throw missing;
  if (isAdmin) return resource;
  const checks = (['see', action] as const).map((asked) => ({
    userId: actor.userId!,
    resourceId,
    action: asked,
  }));
  const [sees, may] = await checkAccess(control, resource.organizationId, checks);
  if (!sees!.allowed) throw missing;
  if (!may!.allowed) throw new Refusal('forbidden', `Your role here does not allow ${action}.`);
  return resource;
}

/** A group or project whose members the caller may change. */
export async function requireManaged(
  control: Reader,
  caller: Caller,
  place: { id: string; resourceId: number },
): Promise<Resource> {
  const resource = await requireAction(control, caller, place, 'manage_members');
  if (resource.kind !== 'personal') return resource;
  throw new Refusal('invalid_request', 'A personal namespace has no members, though its projects may.');
}

/** A user's own account, or any for an admin. */
export async function requireAccount(
  control: Reader,
  { actor, isAdmin }: Caller,
  userId: number,
): Promise<User> {
  const user = (isAdmin || userId === actor.userId) && (await findUser(control, userId));
  if (user) return user;
  throw new Refusal('user_not_found', 'There is no such user.');
}

/** The admin token is nobody. */
export function requireUser({ actor }: Caller): number {
  if (actor.userId !== undefined) return actor.userId;
  throw new Refusal('invalid_request', "This needs a user's token.");
}
