import { z } from 'zod';
import { getOrganization } from '../../../db/control/organizations';
import { checkAccess } from '../../../db/control/people/access';
import { saveMembership } from '../../../db/control/people/memberships';
import {
  createResource,
  deleteResource,
  findResource,
  listResources,
  saveResource,
} from '../../../db/control/people/resources';
import { getSettings } from '../../../db/control/people/settings';
import { findStanding } from '../../../db/control/people/members';
import { Refusal } from '../../../domain/errors';
import { nameSchema, pathSchema } from '../../../domain/organization';
import {
  checkSchema,
  MAX_CHECKS,
  verdictSchema,
  type Check,
  type Verdict,
} from '../../../domain/people/access';
import {
  checkPlace,
  checkVisibility,
  resourceSchema,
  visibilitySchema,
} from '../../../domain/people/resource';
import { idSchema } from '../../../domain/people/user';
import { pageById, pageOf, pageQuery } from '../../pages';
import { route, type Context } from '../../route';
import { organizationParams } from '../organizations';
import { change } from './change';
import { requireAction } from './rights';
import { deletedSchema, resourceParams } from './schemas';

/** Users ask only about themselves, and learn nothing of what they may not see. */
async function answer(
  { platform: { control }, actor, isAdmin }: Context,
  id: string,
  checks: Check[],
): Promise<Verdict[]> {
  if (isAdmin) return checkAccess(control, id, checks);
  if (checks.some(({ userId }) => userId !== actor.userId))
    throw new Refusal('forbidden', 'Only an admin may ask about somebody else.');
  const verdicts = await checkAccess(control, id, checks);
  const sights = await checkAccess(
    control,
    id,
    checks.map((check) => ({ ...check, action: 'see' })),
  );
  return verdicts.map((verdict, index) =>
    sights[index]!.allowed ? verdict : { allowed: false, reason: 'not_found' },
  );
}

export const resourceRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/access',
    summary: 'Ask whether a user may do something here, and why',
    repeatable: true,
    access: 'visitor',
    params: organizationParams,
    body: checkSchema,
    answer: verdictSchema,
    handle: async ({ params, body }, context) => (await answer(context, params.id, [body]))[0]!,
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/access/batch',
    summary: 'Ask many such questions at once',
    repeatable: true,
    access: 'visitor',
    params: organizationParams,
    body: z.strictObject({
      checks: z.array(checkSchema).max(MAX_CHECKS, `expected at most ${MAX_CHECKS} checks`),
    }),
    answer: z.object({ verdicts: z.array(verdictSchema) }),
    handle: async ({ params, body }, context) => ({
      verdicts: await answer(context, params.id, body.checks),
    }),
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/resources',
    summary: 'Create a group, subgroup or project',
    access: 'member',
    params: organizationParams,
    body: z.strictObject({
      kind: z.enum(['group', 'project']),
      parentId: z.int().min(1).nullable().default(null),
      path: pathSchema,
      name: nameSchema.optional(),
      visibility: visibilitySchema.default('private'),
    }),
    answer: resourceSchema,
    handle: ({ params: { id }, body }, context) =>
      change(context, id, async (tx, record) => {
        const { kind, parentId, path, visibility } = body;
        const parent = parentId
          ? await requireAction(tx, context, { id, resourceId: parentId }, 'maintain')
          : undefined;
        checkPlace(kind, parent);
        checkVisibility(visibility, (parent ?? (await getSettings(tx, id))).visibility);
        const resource = await createResource(tx, { name: path, ...body, organizationId: id });
        // Below the top level they inherit a role. An admin needs none, and may be no member.
        if (!parent && !context.isAdmin)
          await saveMembership(tx, resource, context.actor.userId!, {
            role: 'owner',
            customRoleId: null,
            state: 'active',
          });
        await record('resource.created', { resourceId: resource.id, kind, visibility });
        return resource;
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/resources',
    summary: 'List the groups, projects and personal namespaces that the caller may see',
    access: 'visitor',
    params: organizationParams,
    query: z.strictObject({
      ...pageQuery,
      parentId: idSchema.optional(),
      kind: resourceSchema.shape.kind.optional(),
    }),
    answer: pageOf(resourceSchema),
    async handle({ params: { id }, query }, { platform: { control }, actor, isAdmin }) {
      await getOrganization(control, id);
      const userId = actor.userId!;
      const viewer = isAdmin
        ? undefined
        : { userId, role: (await findStanding(control, id, userId))?.role ?? undefined };
      return pageById(query.limit, (limit) => listResources(control, id, { ...query, viewer, limit }));
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/resources/{resourceId}',
    summary: 'Show a group or project',
    access: 'visitor',
    params: resourceParams,
    answer: resourceSchema,
    handle: ({ params }, context) => requireAction(context.platform.control, context, params, 'see'),
  }),

  route({
    method: 'patch',
    path: '/v1/organizations/{id}/resources/{resourceId}',
    summary: 'Change the name or visibility of a group or project, as its owner',
    access: 'member',
    params: resourceParams,
    body: z.strictObject({ name: nameSchema, visibility: visibilitySchema }).partial(),
    answer: resourceSchema,
    handle: ({ params, body }, context) =>
      change(context, params.id, async (tx, record) => {
        const resource = { ...(await requireAction(tx, context, params, 'administer')), ...body };
        const { id: resourceId, kind, parentId, visibility } = resource;
        const around = parentId ? (await findResource(tx, parentId))! : await getSettings(tx, params.id);
        checkVisibility(visibility, kind === 'personal' ? 'private' : around.visibility);
        await saveResource(tx, resource);
        await record('resource.changed', { resourceId, visibility });
        return resource;
      }),
  }),

  route({
    method: 'delete',
    path: '/v1/organizations/{id}/resources/{resourceId}',
    summary: 'Delete a project or an empty group, as its owner',
    access: 'member',
    params: resourceParams,
    answer: deletedSchema,
    handle: ({ params }, context) =>
      change(context, params.id, async (tx, record) => {
        await deleteResource(tx, await requireAction(tx, context, params, 'administer'));
        await record('resource.deleted', { resourceId: params.resourceId });
        return { deleted: true };
      }),
  }),
];
