import { z } from 'zod';
import { grantFrom } from '../../../db/control/people/custom-roles';
import {
  findReceived,
  inviteAddress,
  listReceived,
  listSent,
  revokeInvitation,
  withdrawInvitations,
  type Received,
} from '../../../db/control/people/invitations';
import { admit, requireJoinable } from '../../../db/control/people/joining';
import {
  deleteMembership,
  findResourceMembership,
  saveMembership,
} from '../../../db/control/people/memberships';
import { findResource } from '../../../db/control/people/resources';
import type { Reader, Session } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import { membershipSchema } from '../../../domain/people/resource';
import { LEVELS } from '../../../domain/people/roles';
import { emailSchema, idSchema, usernameSchema } from '../../../domain/people/user';
import { pageById, pageOf, pageQuery, paginate } from '../../pages';
import { route, type Context } from '../../route';
import { change, endAccess, type Recorder } from './change';
import { requireAccount, requireAction, requireManaged } from './rights';
import { deletedSchema, grantShape, resourceParams, userParams } from './schemas';

const grantSchema = membershipSchema.pick({ role: true, customRoleId: true });
const receivedParams = userParams.extend({ resourceId: idSchema });

/** Uses up an invitation, in the organization that sent it. */
async function respond<T>(
  context: Context,
  { userId, resourceId }: z.output<typeof receivedParams>,
  reply: (tx: Session, record: Recorder, invitation: Received) => Promise<T>,
): Promise<T> {
  const invitationIn = async (control: Reader): Promise<Received> => {
    const invitation = await findReceived(control, userId, resourceId);
    if (invitation) return invitation;
    throw new Refusal('not_found', 'There is no such invitation.');
  };
  await requireAccount(context.platform.control, context, userId);
  return change(
    context,
    (await invitationIn(context.platform.control)).organizationId,
    async (tx, record) => {
      const invitation = await invitationIn(tx);
      const held = await findResourceMembership(tx, resourceId, userId);
      await withdrawInvitations(tx, resourceId, userId);
      if (held?.state === 'invited') await deleteMembership(tx, resourceId, userId);
      return reply(tx, record, invitation);
    },
  );
}

export const invitationRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/resources/{resourceId}/invitations',
    summary: 'Invite a user by username, or an address, as its owner',
    access: 'member',
    params: resourceParams,
    body: z
      .strictObject({ ...grantShape, username: usernameSchema.optional(), email: emailSchema.optional() })
      .refine(({ username, email }) => !username !== !email, 'expected either username or email'),
    answer: grantSchema,
    handle: ({ params, body }, context) =>
      change(context, params.id, async (tx, record) => {
        const { id, resourceId } = params;
        const resource = await requireManaged(tx, context, params);
        const grant = await grantFrom(tx, id, body);
        const invitee = body.username
          ? await requireJoinable(tx, id, { username: body.username }, context.isAdmin)
          : undefined;
        if (!invitee) await inviteAddress(tx, resourceId, body.email!, grant);
        else if ((await findResourceMembership(tx, resourceId, invitee.id))?.state === 'active')
          throw new Refusal('already_member', `User ${invitee.id} is a member already.`);
        else await saveMembership(tx, resource, invitee.id, { ...grant, state: 'invited' });
        await record('membership.invited', { userId: invitee?.id, resourceId, ...grant });
        return grant;
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/resources/{resourceId}/invitations',
    summary: 'List the invitations to addresses, as its owner',
    access: 'member',
    params: resourceParams,
    query: z.strictObject(pageQuery),
    answer: pageOf(grantSchema.extend({ id: z.int(), email: z.string() })),
    async handle({ params, query }, context) {
      const { control } = context.platform;
      await requireAction(control, context, params, 'manage_members');
      return pageById(query.limit, (limit) => listSent(control, params.resourceId, limit, query.cursor));
    },
  }),

  route({
    method: 'delete',
    path: '/v1/organizations/{id}/resources/{resourceId}/invitations/{invitationId}',
    summary: 'Revoke an invitation to an address, as its owner',
    access: 'member',
    params: resourceParams.extend({ invitationId: idSchema }),
    answer: deletedSchema,
    handle: ({ params: { id, resourceId, invitationId } }, context) =>
      endAccess(context, id, async (tx, record) => {
        await requireManaged(tx, context, { id, resourceId });
        const deleted = await revokeInvitation(tx, resourceId, invitationId);
        if (deleted) await record('invitation.revoked', { resourceId, invitationId });
        return { deleted };
      }),
  }),

  route({
    method: 'get',
    path: '/v1/users/{userId}/invitations',
    summary: 'List the invitations that a user has received',
    access: 'user',
    params: userParams,
    query: z.strictObject(pageQuery),
    answer: pageOf(grantSchema.extend({ organizationId: z.string(), resourceId: z.int(), name: z.string() })),
    async handle({ params: { userId }, query }, context) {
      const { control } = context.platform;
      await requireAccount(control, context, userId);
      return paginate(
        query.limit,
        (limit) => listReceived(control, userId, limit, query.cursor),
        ({ resourceId }) => resourceId,
        (invitation) => invitation,
      );
    },
  }),

  route({
    method: 'post',
    path: '/v1/users/{userId}/invitations/{resourceId}/accept',
    summary: 'Accept an invitation',
    access: 'user',
    params: receivedParams,
    answer: membershipSchema,
    handle: ({ params }, context) =>
      respond(context, params, async (tx, _, invitation) => {
        const candidate = await requireJoinable(tx, invitation.organizationId, params, true);
        const held = await findResourceMembership(tx, params.resourceId, params.userId);
        // Whoever invited an address may not have known that it is a member's.
        const grant =
          held?.state === 'active' && LEVELS[held.role] >= LEVELS[invitation.role] ? held : invitation;
        return admit(tx, (await findResource(tx, params.resourceId))!, candidate, grant, context.actor);
      }),
  }),

  route({
    method: 'delete',
    path: '/v1/users/{userId}/invitations/{resourceId}',
    summary: 'Decline an invitation',
    access: 'user',
    params: receivedParams,
    answer: deletedSchema,
    handle: ({ params }, context) =>
      respond(context, params, async (_, record) => {
        await record('invitation.declined', params);
        return { deleted: true };
      }),
  }),
];
