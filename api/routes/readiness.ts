import { z } from 'zod';
import { getOrganization } from '../../db/control/organizations';
import { combine, readinessSchema } from '../../domain/blockers';
import { cellNameSchema } from '../../domain/config';
import { Readiness } from '../../services/readiness';
import { route } from '../route';
import { organizationParams } from './organizations';

export const readinessRoutes = [
  route({
    method: 'get',
    path: '/v1/organizations/{id}/readiness',
    summary: 'List what a cutover would have to wait for, cancel or pause',
    params: organizationParams,
    query: z.strictObject({ to: cellNameSchema.optional() }),
    answer: readinessSchema,
    async handle({ params, query }, { platform }) {
      const { id, state, cell } = await getOrganization(platform.control, params.id);
      const destinations = query.to
        ? [platform.cell(query.to)]
        : platform.cells.filter(({ name }) => name !== cell);
      const readiness = new Readiness(platform, platform.cell(cell), id);
      const reading = combine(await Promise.all([readiness.cutover(destinations), readiness.transactions()]));
      return { organizationId: id, state, cell, ready: reading.blockers.length === 0, ...reading };
    },
  }),
];
