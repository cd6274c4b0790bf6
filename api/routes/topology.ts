import { z } from 'zod';
import { findRoute } from '../../db/control/topology';
import { Refusal } from '../../domain/errors';
import { organizationIdSchema } from '../../domain/organization';
import { routeSchema } from '../../domain/topology';
import { route } from '../route';

export const topologyRoutes = [
  route({
    method: 'get',
    path: '/v1/topology/classify',
    summary: 'Find the cell that serves an organization',
    query: z.strictObject({ type: z.enum(['organization']), value: organizationIdSchema }),
    answer: routeSchema,
    async handle({ query }, { platform }) {
      const found = await findRoute(platform.control, query.value);
      if (!found) throw new Refusal('not_found', `No organization has claimed this ${query.type}.`);
      return found;
    },
  }),
];
