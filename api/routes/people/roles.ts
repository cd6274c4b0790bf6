// Roles that come from elsewhere than the fixed list: custom roles, and shares with groups.
import { z } from 'zod';
import { getOrganization } from '../../../db/control/organizations';
import {
  createCustomRole,
  deleteCustomRole,
  getCustomRole,
  listCustomRoles,
} from '../../../db/control/people/custom-roles';
import { deleteShare, listShares, saveShare } from '../../../db/control/people/shares';
import { nameSchema } from '../../../domain/organization';
import { ACTIONS, RESOURCE_ROLES } from '../../../domain/people/roles';
import { idSchema } from '../../../domain/people/user';
import { pageById, pageOf, pageQuery, paginate } from '../../pages';
import { route } from '../../route';
import { organizationParams } from '../organizations';
import { change, endAccess } from './change';
import { requireAction, requireManaged } from './rights';
import { deletedSchema, resourceParams } from './schemas';

const roleSchema = z.enum(RESOURCE_ROLES);
const customRoleSchema = z
  .object({ id: z.int(), name: z.string(), baseRole: roleSchema, abilities: z.array(z.enum(ACTIONS)) })
  .meta({ id: 'CustomRole' });
// With either of these, the holder could make themselves an owner or do what only one may.
const abilitySchema = z.enum(ACTIONS).exclude(['manage_members', 'administer']);
const shareSchema = z.object({ groupId: z.int(), maxRole: roleSchema }).meta({ id: 'Share' });
const shareParams = resourceParams.extend({ groupId: idSchema });

export const roleRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/custom-roles',
    summary: 'Define a role as a base role and further abilities',
    access: 'owner',
    params: organizationParams,
    body: z.strictObject({
      name: nameSchema,
      baseRole: roleSchema,
      abilities: z.array(abilitySchema).max(ACTIONS.length),
    }),
    answer: customRoleSchema,
    handle: ({ params: { id }, body }, context) =>
      change(context, id, async (tx, record) => {
        const role = await createCustomRole(tx, id, body);
        await record('custom_role.created', {
          customRoleId: role.id,
          baseRole: role.baseRole,
          abilities: role.abilities,
        });
        return role;
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/custom-roles',
    summary: 'List the custom roles',
    access: 'member',
    params: organizationParams,
    query: z.strictObject(pageQuery),
    answer: pageOf(customRoleSchema),
    async handle({ params: { id }, query }, { platform: { control } }) {
      await getOrganization(control, id);
      return pageById(query.limit, (limit) => listCustomRoles(control, id, limit, query.cursor));
    },
  }),

  route({
    method: 'delete',
    path: '/v1/organizations/{id}/custom-roles/{customRoleId}',
    summary: 'Delete a custom role that nobody has',
    access: 'owner',
    params: organizationParams.extend({ customRoleId: idSchema }),
    answer: deletedSchema,
    handle: ({ params: { id, customRoleId } }, context) =>
      change(context, id, async (tx, record) => {
        await deleteCustomRole(tx, (await getCustomRole(tx, id, customRoleId)).id);
        await record('custom_role.deleted', { customRoleId });
        return { deleted: true };
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/resources/{resourceId}/shares',
    summary: 'List the groups that it is shared with, as its owner',
    access: 'member',
    params: resourceParams,
    query: z.strictObject(pageQuery),
    answer: pageOf(shareSchema),
    async handle({ params, query }, context) {
      const { control } = context.platform;
      await requireAction(control, context, params, 'manage_members');
      return paginate(
        query.limit,
        (limit) => listShares(control, params.resourceId, limit, query.cursor),
        ({ groupId }) => groupId,
        (share) => share,
      );
    },
  }),

  route({
    method: 'put',
    path: '/v1/organizations/{id}/resources/{resourceId}/shares/{groupId}',
    summary: 'Share it, as its owner, with a group that the caller may read',
    access: 'member',
    params: shareParams,
    body: z.strictObject({ maxRole: roleSchema.exclude(['minimal_access']) }),
    answer: shareSchema,
    handle: ({ params: { id, resourceId, groupId }, body: { maxRole } }, context) =>
      change(context, id, async (tx, record) => {
        const resource = await requireManaged(tx, context, { id, resourceId });
        await saveShare(
          tx,
          resource,
          await requireAction(tx, context, { resourceId: groupId }, 'read'),
          maxRole,
        );
        await record('share.granted', { resourceId, groupId, maxRole });
        return { groupId, maxRole };
      }),
  }),

  route({
    method: 'delete',
    path: '/v1/organizations/{id}/resources/{resourceId}/shares/{groupId}',
    summary: 'End a share, as its owner',
    access: 'member',
    params: shareParams,
    answer: deletedSchema,
    handle: ({ params: { id, resourceId, groupId } }, context) =>
      endAccess(context, id, async (tx, record) => {
        await requireManaged(tx, context, { id, resourceId });
        const deleted = await deleteShare(tx, resourceId, groupId);
        if (deleted) await record('share.ended', { resourceId, groupId });
        return { deleted };
      }),
  }),
];
