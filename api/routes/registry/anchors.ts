import { z } from 'zod';
import { absorb, setAnchor } from '../../../db/cell/registry/namespaces';
import { getOrganization } from '../../../db/control/organizations';
import { claimByAnchor, isProvisioning, lockAnchor } from '../../../db/control/registry/claims';
import { holding } from '../../../db/control/registry/holding';
import { Refusal } from '../../../domain/errors';
import { organizationIdSchema } from '../../../domain/organization';
import { anchorSchema, namespaceSchema, organizationOf } from '../../../domain/registry/namespace';
import { followAnchors } from '../../../services/registry';
import { route } from '../../route';
import { changeNamespace, writeFenced } from './change';
import { NAMESPACE, params } from './lookup';

export const anchorRoutes = [
  route({
    method: 'put',
    path: `${NAMESPACE}/anchor`,
    summary: 'Give a namespace another anchor in the same cell',
    params,
    body: anchorSchema.extend({ organizationId: organizationIdSchema.optional() }),
    answer: namespaceSchema,
    handle({ params: { uuid }, body: { organizationId: given, ...anchor } }, context) {
      const { platform, workflows, actor } = context;
      const organizationId = organizationOf(anchor, given);
      return changeNamespace(
        context,
        uuid,
        async ({ tx, namespace, organizations, write }) => {
          await getOrganization(tx, organizationId);
          await lockAnchor(tx, anchor);
          const isKept = anchorSchema.keyof().options.every((field) => anchor[field] === namespace[field]);
          if (!isKept && (await claimByAnchor(tx, anchor)))
            throw new Refusal(
              'namespace_conflict',
              'That anchor has a namespace. Only a merge gives it another.',
            );
          await workflows.startRegistry('reanchorNamespaces', [
            [namespace.organizationId, organizationId],
            actor,
          ]);
          await write((cell) => setAnchor(cell, { id: uuid, organizationId }, anchor));
          await followAnchors(platform, tx, organizations, actor);
        },
        [organizationId],
      );
    },
  }),

  route({
    method: 'post',
    path: '/v1/registry/merges',
    summary: 'Give all namespaces of one organization to another in the same cell',
    body: z
      .strictObject({ from: organizationIdSchema, into: organizationIdSchema })
      .refine(({ from, into }) => from !== into, 'expected two different organizations'),
    answer: z.object({ namespaceIds: z.array(z.uuid()) }),
    handle: ({ body: { from, into } }, { platform, workflows, actor }) =>
      holding(platform.control, [from, into], async (tx, organizations) => {
        for (const id of [from, into]) await getOrganization(tx, id);
        if (await isProvisioning(tx, from))
          throw new Refusal('operation_in_progress', `A namespace of organization ${from} is being created.`);
        await workflows.startRegistry('reanchorNamespaces', [[from, into], actor]);
        await writeFenced(platform, organizations, (cell) => absorb(cell, from, into));
        return { namespaceIds: await followAnchors(platform, tx, organizations, actor) };
      }),
  }),
];
