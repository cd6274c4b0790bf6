import { z } from 'zod';
import { getOrganization } from '../../../db/control/organizations';
import { grantFrom } from '../../../db/control/people/custom-roles';
import { admit, requireJoinable } from '../../../db/control/people/joining';
import {
  deleteMembership,
  findResourceMembership,
  listMemberships,
  saveMembership,
} from '../../../db/control/people/memberships';
import { Refusal } from '../../../domain/errors';
import { membershipSchema } from '../../../domain/people/resource';
import { organizationIdSchema } from '../../../domain/organization';
import { pageById, pageOf, pageQuery } from '../../pages';
import { route } from '../../route';
import { change, endAccess } from './change';
import { requireAccount, requireAction, requireManaged, requireUser } from './rights';
import { deletedSchema, grantShape, resourceParams, userParams } from './schemas';

const params = resourceParams.extend(userParams.shape);

export const membershipRoutes = [
  route({
    method: 'get',
    path: '/v1/organizations/{id}/resources/{resourceId}/members',
    summary: 'List direct members or, as its owner, pending invitations or requests',
    access: 'member',
    params: resourceParams,
    query: z.strictObject({ ...pageQuery, state: membershipSchema.shape.state.default('active') }),
    answer: pageOf(membershipSchema),
    async handle({ params: place, query }, context) {
      const { control } = context.platform;
      await requireAction(control, context, place, query.state === 'active' ? 'read' : 'manage_members');
      return pageById(query.limit, (limit) =>
        listMemberships(control, { ...query, resourceId: place.resourceId, limit }),
      );
    },
  }),

  route({
    method: 'put',
    path: '/v1/organizations/{id}/resources/{resourceId}/members/{userId}',
    summary: 'Give a member of the organization a role, change a role, or approve a request',
    access: 'member',
    params,
    body: z.strictObject(grantShape),
    answer: membershipSchema,
    handle: ({ params: { id, resourceId, userId }, body }, context) =>
      change(context, id, async (tx) => {
        const resource = await requireManaged(tx, context, { id, resourceId });
        const grant = await grantFrom(tx, id, body);
        const candidate = await requireJoinable(tx, id, { userId }, context.isAdmin);
        const state = (await findResourceMembership(tx, resourceId, userId))?.state;
        if (!candidate.row && state !== 'requested' && state !== 'active')
          throw new Refusal(
            'cannot_join',
            `User ${userId} is not in this organization, and must accept an invitation.`,
          );
        return admit(tx, resource, candidate, grant, context.actor);
      }),
  }),

  route({
    method: 'delete',
    path: '/v1/organizations/{id}/resources/{resourceId}/members/{userId}',
    summary: 'End a membership, an invitation or a request, as its owner or that user',
    access: 'visitor',
    params,
    answer: deletedSchema,
    handle: ({ params: { id, resourceId, userId } }, context) =>
      endAccess(context, id, async (tx, record) => {
        await requireAction(
          tx,
          context,
          { id, resourceId },
          userId === context.actor.userId ? 'see' : 'manage_members',
        );
        const deleted = await deleteMembership(tx, resourceId, userId);
        if (deleted) await record('membership.ended', { userId, resourceId });
        return { deleted };
      }),
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/resources/{resourceId}/requests',
    summary: 'Ask to join a public group or project',
    access: 'visitor',
    params: resourceParams,
    answer: membershipSchema,
    handle: ({ params: { id, resourceId } }, context) =>
      change(context, id, async (tx, record) => {
        const userId = requireUser(context);
        const resource = await requireAction(tx, context, { id, resourceId }, 'see');
        if (resource.visibility === 'private')
          throw new Refusal('forbidden', 'A private group or project is joined by invitation.');
        await requireJoinable(tx, id, { userId }, true);
        const existing = await findResourceMembership(tx, resourceId, userId);
        if (existing) return existing;
        await record('membership.requested', { userId, resourceId });
        return saveMembership(tx, resource, userId, {
          role: 'guest',
          customRoleId: null,
          state: 'requested',
        });
      }),
  }),

  route({
    method: 'get',
    path: '/v1/users/{userId}/memberships',
    summary: "List a user's memberships in one organization or, unless their home is isolated, in all",
    access: 'user',
    params: userParams,
    query: z.strictObject({ ...pageQuery, organizationId: organizationIdSchema.optional() }),
    answer: pageOf(membershipSchema),
    async handle({ params: { userId }, query }, context) {
      const { control } = context.platform;
      const home = await getOrganization(
        control,
        (await requireAccount(control, context, userId)).homeOrganizationId,
      );
      const organizationId = query.organizationId ?? (home.isolated ? home.id : undefined);
      return pageById(query.limit, (limit) =>
        listMemberships(control, { ...query, organizationId, userId, limit }),
      );
    },
  }),
];
