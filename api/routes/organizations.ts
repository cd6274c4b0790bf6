import { z } from 'zod';
import { audit, hasEverExisted, listAuditEvents } from '../../db/control/audit';
import { saveNaming } from '../../db/control/naming';
import {
  changeOrganization,
  getOrganization,
  listOrganizations,
  type OrganizationRecord,
} from '../../db/control/organizations';
import { cellNameSchema } from '../../domain/config';
import { Refusal } from '../../domain/errors';
import {
  asMembersSee,
  auditEventSchema,
  nameSchema,
  organizationIdSchema,
  organizationSchema,
  pathSchema,
} from '../../domain/organization';
import { isFrozen, STATES } from '../../domain/states';
import { showOrganization } from '../../services/show';
import { pageOf, pageQuery, paginate } from '../pages';
import { route } from '../route';
import { requireWritable } from '../writable';

export const organizationParams = z.object({ id: organizationIdSchema });

function requireRenamable(organization: OrganizationRecord): void {
  const { id, state } = organization;
  const message = `Cannot rename organization ${id}: it is ${state}.`;
  if (isFrozen(state)) requireWritable(organization);
  if (state === 'soft_deleted' || state === 'deletion_in_progress')
    throw new Refusal('organization_conflict', message);
}

export const organizationRoutes = [
  route({
    method: 'get',
    path: '/v1/organizations',
    summary: 'List organizations, oldest first',
    access: 'user',
    query: z.strictObject({
      ...pageQuery,
      cell: cellNameSchema.optional(),
      state: z.enum(STATES).optional(),
    }),
    answer: pageOf(organizationSchema),
    handle({ query }, { platform, actor, isAdmin }) {
      if (query.cell && !isAdmin) throw new Refusal('forbidden', 'Only an admin may list by cell.');
      if (query.cell) platform.cell(query.cell); // A mistyped cell is an error, not an empty list.
      const userId = isAdmin ? undefined : actor.userId;
      return paginate(
        query.limit,
        (limit) => listOrganizations(platform.control, { ...query, userId, limit }),
        ({ position }) => position,
        (organization) => showOrganization(organization, isAdmin),
      );
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}',
    summary: 'Show an organization',
    access: 'member',
    params: organizationParams,
    answer: organizationSchema,
    handle: async ({ params }, { platform, isAdmin }) =>
      showOrganization(await getOrganization(platform.control, params.id), isAdmin),
  }),

  route({
    method: 'patch',
    path: '/v1/organizations/{id}',
    summary: 'Change the name or the path',
    access: 'owner',
    params: organizationParams,
    body: z
      .strictObject({ name: nameSchema.optional(), path: pathSchema.optional() })
      .refine(({ name, path }) => name ?? path, 'expected a name or a path'),
    answer: organizationSchema,
    handle: ({ params: { id }, body }, { platform, actor, isAdmin }) =>
      changeOrganization(platform.control, id, async (tx, organization) => {
        requireRenamable(organization);
        const renamed = { ...organization, ...body };
        const changed = (['name', 'path'] as const).filter((key) => renamed[key] !== organization[key]);
        await saveNaming(tx, organization, renamed);
        // Which, but never to what: the trail outlives an erasure.
        if (changed.length > 0) await audit(tx, id, { event: 'rename', actor, details: { changed } });
        return showOrganization(renamed, isAdmin);
      }),
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/audit-events',
    summary: 'List the audit trail, oldest first',
    access: 'owner',
    params: organizationParams,
    query: z.strictObject(pageQuery),
    answer: pageOf(auditEventSchema),
    async handle({ params: { id }, query }, { platform: { control }, isAdmin }) {
      if (!(await hasEverExisted(control, id)))
        throw new Refusal('organization_not_found', `There has never been an organization ${id}.`);
      const page = await paginate(
        query.limit,
        (limit) => listAuditEvents(control, id, limit, query.cursor),
        (event) => event.id,
        (event) => event,
      );
      return isAdmin ? page : { ...page, items: page.items.flatMap(asMembersSee) };
    },
  }),
];
