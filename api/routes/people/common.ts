import { z } from 'zod';
import { audit } from '../../../db/control/audit';
import { changeOrganization } from '../../../db/control/organizations';
import { checkAccess } from '../../../db/control/people/access';
import { findResource } from '../../../db/control/people/resources';
import { findUser } from '../../../db/control/people/users';
import type { Reader, Session } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import type { Resource } from '../../../domain/people/resource';
import type { Action } from '../../../domain/people/roles';
import { userIdSchema, type User } from '../../../domain/people/user';
import type { Caller } from '../../auth';
import type { Context } from '../../route';
import { changeWritable } from '../../writable';
import { organizationParams } from '../organizations';

export const idSchema = z
  .string()
  .regex(/^[1-9]\d{0,14}$/, 'expected an id')
  .transform(Number);
export const userParams = z.object({ userId: userIdSchema });
export const memberParams = organizationParams.extend(userParams.shape);
export const resourceParams = organizationParams.extend({ resourceId: idSchema });
export const deletedSchema = z.object({ deleted: z.boolean() });

export type Recorder = (event: string, details: Record<string, unknown>) => Promise<void>;
type Change<T> = (tx: Session, record: Recorder) => Promise<T>;

function recorder(tx: Session, id: string, { actor }: Caller): Recorder {
  return (event, details) => audit(tx, id, { event, actor, details });
}

/** A write that respects a freeze. `record` audits it in the caller's name. */
export function change<T>(context: Context, id: string, work: Change<T>): Promise<T> {
  return changeWritable(context.platform.control, id, (tx) => work(tx, recorder(tx, id, context)));
}

/** A write that takes access away, which an admin may make through any freeze. */
export function endAccess<T>(context: Context, id: string, work: Change<T>): Promise<T> {
  const guarded = context.isAdmin ? changeOrganization : changeWritable;
  return guarded(context.platform.control, id, (tx) => work(tx, recorder(tx, id, context)));
}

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
