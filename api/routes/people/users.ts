import { z } from 'zod';
import { audit } from '../../../db/control/audit';
import { getOrganization } from '../../../db/control/organizations';
import { createUser, rehome } from '../../../db/control/people/accounts';
import { findCandidate } from '../../../db/control/people/joining';
import { lockUser, setUserState, verifyEmail } from '../../../db/control/people/users';
import type { Session } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import { organizationIdSchema } from '../../../domain/organization';
import { isFindable } from '../../../domain/people/joining';
import { emailSchema, usernameSchema, userSchema, type User } from '../../../domain/people/user';
import { requireRole } from '../../access';
import { route, type Context } from '../../route';
import { lockWritable, requireWritable } from '../../writable';
import { organizationParams } from '../organizations';
import { change, endAccess, type Recorder } from './change';
import { depart, setMemberState } from './departures';
import { requireAccount } from './rights';
import { userParams } from './schemas';

/** The user as they are now that their home is held. */
async function reread(tx: Session, context: Context, { id, homeOrganizationId }: User): Promise<User> {
  await lockUser(tx, id);
  const user = await requireAccount(tx, context, id);
  if (user.state === 'deleting') throw new Refusal('member_conflict', `User ${id} is being deleted.`);
  if (user.homeOrganizationId === homeOrganizationId) return user;
  throw new Refusal('member_conflict', `User ${id} has just been re-homed. Try again.`);
}

async function moveHome(context: Context, user: User, home: string): Promise<User> {
  const { control } = context.platform;
  const former = { id: user.homeOrganizationId, userId: user.id };
  const isolated = async (id: string): Promise<boolean> => (await getOrganization(control, id)).isolated;
  const mustLeave = (await isolated(home)) || (await isolated(former.id));

  const move = async (tx: Session, record: Recorder): Promise<User> => {
    const [from, to] = [await getOrganization(tx, former.id), await lockWritable(tx, home)];
    // A deleted organization cannot be erased until those who also belong elsewhere have a new home.
    if (from.state !== 'soft_deleted') requireWritable(from);
    if ((from.isolated || to.isolated) !== mustLeave)
      throw new Refusal('organization_conflict', 'An organization has just been isolated. Try again.');
    await rehome(tx, await reread(tx, context, user), home);
    const details = { userId: user.id };
    await record('user.rehomed_away', details);
    await audit(tx, home, { event: 'user.rehomed', actor: context.actor, details });
    if (mustLeave) await setMemberState(tx, record, former, 'removing');
    return { ...user, homeOrganizationId: home };
  };
  return mustLeave ? depart(context, 'removeMember', former, move) : endAccess(context, former.id, move);
}

export const userRoutes = [
  route({
    method: 'post',
    path: '/v1/users',
    summary: 'Create a user, as an admin or an owner of their home organization',
    access: 'user',
    body: z.strictObject({
      username: usernameSchema,
      email: emailSchema,
      /** By default, true from an admin. Nobody else can vouch for an address. */
      emailVerified: z.boolean().optional(),
      homeOrganizationId: organizationIdSchema.optional(),
      admin: z.boolean().default(false),
    }),
    answer: userSchema,
    async handle({ body }, context) {
      const { platform, actor, isAdmin } = context;
      const home = body.homeOrganizationId ?? platform.config.defaultOrganization;
      if (!home)
        throw new Refusal('invalid_request', 'Give homeOrganizationId: there is no default organization.');
      if (!isAdmin && (await requireRole(platform.control, home, actor.userId!)) !== 'owner')
        throw new Refusal('forbidden', 'Only an owner of the home organization may create its users.');
      if (!isAdmin && body.admin) throw new Refusal('forbidden', 'Only an admin may create an admin.');
      const { emailVerified = isAdmin } = body;
      if (!isAdmin && emailVerified)
        throw new Refusal('forbidden', 'Only an admin may vouch for an address.');

      return change(context, home, async (tx, record) => {
        const user = await createUser(tx, {
          ...body,
          emailVerified,
          kind: 'human',
          alias: null,
          homeOrganizationId: home,
        });
        await record('user.created', { userId: user.id, admin: user.admin });
        return user;
      });
    },
  }),

  route({
    method: 'get',
    path: '/v1/users/{userId}',
    summary: 'Show a user, to themselves or an admin',
    access: 'user',
    params: userParams,
    answer: userSchema,
    handle: ({ params }, context) => requireAccount(context.platform.control, context, params.userId),
  }),

  route({
    method: 'patch',
    path: '/v1/users/{userId}',
    summary: 'Block, deactivate or reactivate a user',
    params: userParams,
    body: z.strictObject({ state: z.enum(['active', 'blocked', 'deactivated']) }),
    answer: userSchema,
    async handle({ params: { userId }, body: { state } }, context) {
      const user = await requireAccount(context.platform.control, context, userId);
      return (state === 'active' ? change : endAccess)(
        context,
        user.homeOrganizationId,
        async (tx, record) => {
          if ((await reread(tx, context, user)).state !== state)
            await record('user.state_changed', { userId, state });
          await setUserState(tx, userId, state);
          return { ...user, state };
        },
      );
    },
  }),

  route({
    method: 'post',
    path: '/v1/users/{userId}/verify-email',
    summary: "Record that a user's address is theirs, so that invitations to it reach them",
    params: userParams,
    answer: userSchema,
    async handle({ params: { userId } }, context) {
      const user = await requireAccount(context.platform.control, context, userId);
      if (!user.email) throw new Refusal('invalid_request', `User ${userId} has no address.`);
      return change(context, user.homeOrganizationId, async (tx, record) => {
        if (!(await reread(tx, context, user)).emailVerified) await record('user.email_verified', { userId });
        await verifyEmail(tx, userId);
        return { ...user, emailVerified: true };
      });
    },
  }),

  route({
    method: 'put',
    path: '/v1/users/{userId}/home',
    summary: 'Give a user a new home. If either home is isolated, they leave the former',
    params: userParams,
    body: z.strictObject({ organizationId: organizationIdSchema }),
    answer: userSchema,
    async handle({ params, body: { organizationId } }, context) {
      const user = await requireAccount(context.platform.control, context, params.userId);
      return user.homeOrganizationId === organizationId ? user : moveHome(context, user, organizationId);
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/candidates',
    summary: 'Find a user to add or invite, by their exact username',
    access: 'member',
    params: organizationParams,
    query: z.strictObject({ username: usernameSchema }),
    answer: z.object({ userId: z.int(), username: z.string() }),
    async handle({ params, query }, { platform }) {
      await getOrganization(platform.control, params.id);
      const found = await findCandidate(platform.control, params.id, query);
      if (found && isFindable(found)) return { userId: found.id, username: found.username };
      throw new Refusal('user_not_found', 'There is no such user.');
    },
  }),
];
