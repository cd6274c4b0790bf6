import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import { findClaims, release, reserve } from '../../db/control/claims';
import { Refusal } from '../../domain/errors';
import { applicationTypeSchema, claimSchema, heldClaimSchema, routeSchema } from '../../domain/topology';
import { route } from '../route';
import { changeWritable } from '../writable';
import { organizationParams as params } from './organizations';

const batchSchema = z.strictObject({
  claims: z
    .array(claimSchema.extend({ type: applicationTypeSchema }))
    .min(1)
    .max(100),
});

export const topologyRoutes = [
  route({
    method: 'get',
    path: '/v1/topology/classify',
    summary: 'Find the cell that serves an organization, by its id or any name it has claimed',
    query: claimSchema,
    answer: routeSchema,
    async handle({ query }, { classify }) {
      const found = await classify(query);
      if (!found) throw new Refusal('not_found', `No organization has claimed this ${query.type}.`);
      return found;
    },
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/claims',
    summary: 'Claim names for an organization, all of them or none',
    params,
    body: batchSchema,
    answer: z.object({ claims: z.array(heldClaimSchema) }),
    handle: ({ params: { id }, body: { claims } }, { platform: { control, config }, workflows }) =>
      changeWritable(control, id, async (tx) => {
        const reservation = { id: randomUUID(), organizationId: id };
        const inCell = Object.keys(config.claims);
        if (await reserve(tx, reservation, claims, inCell, config.claimTimeout))
          await workflows.settle(reservation); // Before the commit, so that no reservation is left unwatched.
        return { claims: await findClaims(tx, id, claims) };
      }),
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/claims/release',
    summary: 'Give up names that an organization has claimed',
    params,
    body: batchSchema,
    answer: z.object({ released: z.int() }),
    handle: ({ params: { id }, body: { claims } }, { platform }) =>
      changeWritable(platform.control, id, async (tx) => ({ released: await release(tx, id, claims) })),
  }),
];
