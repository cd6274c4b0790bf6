import { z } from 'zod';
import { getOrganization } from '../../db/control/organizations';
import type { Command } from '../../domain/commands';
import { cellNameSchema } from '../../domain/config';
import { Refusal } from '../../domain/errors';
import {
  nameSchema,
  organizationIdSchema,
  organizationSchema,
  pathSchema,
  type Organization,
} from '../../domain/organization';
import { requireInstalled } from '../../services/checks';
import { createOrganization } from '../../services/creation';
import { showOrganization } from '../../services/show';
import { route, type Context } from '../route';
import { organizationParams } from './organizations';

const location = ({ id }: Organization): string => `/v1/organizations/${encodeURIComponent(id)}`;

/** Returns once the command has been applied, and the cell's fence says so. */
export async function runCommand(
  { platform, workflows, actor, isAdmin }: Context,
  id: string,
  command: Omit<Command, 'id' | 'notAfter' | 'actor'>,
): Promise<Organization> {
  const organization = await getOrganization(platform.control, id);
  await requireInstalled(platform.cell(organization.cell));
  await workflows.command(organization, { ...command, actor });
  return showOrganization(await getOrganization(platform.control, id), isAdmin);
}

export const lifecycleRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations',
    summary: 'Create an organization',
    access: 'user',
    body: z.strictObject({
      path: pathSchema,
      name: nameSchema.optional(),
      id: organizationIdSchema.optional(),
      cell: cellNameSchema.optional(),
      ownerId: z.int().positive().optional(),
      confirm: z.boolean().optional(),
    }),
    answer: organizationSchema,
    location,
    async handle({ body }, { platform, workflows, actor, isAdmin }) {
      if (!isAdmin && (body.id ?? body.cell ?? body.ownerId) !== undefined)
        throw new Refusal('forbidden', 'Only an admin may choose the id, the cell or the owner.');
      const draft = { ownerId: actor.userId, confirm: actor.type === 'user', ...body };
      return showOrganization(
        await createOrganization(platform, draft, actor, (created) => workflows.announce(created)),
        isAdmin,
      );
    },
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/confirm',
    summary: 'Confirm an organization, which is then provisioned and activated',
    access: 'owner',
    params: organizationParams,
    answer: organizationSchema,
    location,
    handle: ({ params }, context) => runCommand(context, params.id, { type: 'confirm' }),
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/soft-delete',
    summary: 'Hide an organization and refuse its writes',
    access: 'owner',
    params: organizationParams,
    body: z.strictObject({ withContents: z.boolean().optional() }),
    answer: organizationSchema,
    handle({ params, body }, context) {
      if (body.withContents && !context.isAdmin)
        throw new Refusal('forbidden', 'Only an admin may delete an organization with its contents.');
      return runCommand(context, params.id, { type: 'soft_delete', ...body });
    },
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/restore',
    summary: 'Make a soft-deleted organization active again',
    access: 'owner',
    params: organizationParams,
    answer: organizationSchema,
    handle: ({ params }, context) => runCommand(context, params.id, { type: 'restore' }),
  }),
];
