import { z } from 'zod';
import { audit, hasEverExisted, listAuditEvents } from '../../db/control/audit';
import { saveNaming } from '../../db/control/naming';
import {
  changeOrganization,
  getOrganization,
  listOrganizations,
  showOrganization,
  type OrganizationRecord,
} from '../../db/control/organizations';
import { cellNameSchema } from '../../domain/config';
import { Refusal } from '../../domain/errors';
import {
  auditEventSchema,
  nameSchema,
  organizationIdSchema,
  organizationSchema,
  pathSchema,
} from '../../domain/organization';
import { isFrozen, STATES } from '../../domain/states';
import { pageOf, pageQuery, paginate } from '../pages';
import { route } from '../route';

export const organizationParams = z.object({ id: organizationIdSchema });

function requireRenamable({ id, state }: OrganizationRecord): void {
  const message = `Cannot rename organization ${id}: it is ${state}.`;
  if (isFrozen(state)) throw new Refusal('organization_held', message);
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
      if (query.cell) platform.cell(query.cell); // A mistyped cell is an error, not an empty list.
      const userId = isAdmin ? undefined : actor.userId;
      return paginate(
        query.limit,
        (limit) => listOrganizations(platform.control, { ...query, userId, limit }),
        ({ position }) => position,
        showOrganization,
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
    handle: async ({ params }, { platform }) =>
      showOrganization(await getOrganization(platform.control, params.id)),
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
    handle: ({ params: { id }, body }, { platform, actor }) =>
      changeOrganization(platform.control, id, async (tx, organization) => {
        requireRenamable(organization);
        const renamed = { ...organization, ...body };
        const changed = (['name', 'path'] as const).filter((key) => renamed[key] !== organization[key]);
        await saveNaming(tx, organization, renamed);
        // Which, but never to what: the trail outlives an erasure.
        if (changed.length > 0) await audit(tx, id, { event: 'rename', actor, details: { changed } });
        return showOrganization(renamed);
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
    async handle({ params: { id }, query }, { platform: { control } }) {
      if (!(await hasEverExisted(control, id)))
        throw new Refusal('organization_not_found', `There has never been an organization ${id}.`);
      return paginate(
        query.limit,
        (limit) => listAuditEvents(control, id, limit, query.cursor),
        (event) => event.id,
        (event) => event,
      );
    },
  }),
];
