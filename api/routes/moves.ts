import { z } from 'zod';
import { auditOperation, getOperation, listOperations } from '../../db/control/operations';
import { reportTrouble } from '../../db/control/progress';
import { changeOrganization, getOrganization } from '../../db/control/organizations';
import { cellNameSchema } from '../../domain/config';
import { durationSchema } from '../../domain/duration';
import { Refusal } from '../../domain/errors';
import { operationSchema } from '../../domain/operation';
import { organizationIdSchema } from '../../domain/organization';
import { admitMove } from '../../services/admission';
import { requireInstalled } from '../../services/checks';
import { showOperation } from '../../services/show';
import { pageOf, pageQuery, paginate } from '../pages';
import { route } from '../route';
import { operationParams, supervisionRoutes } from './operations';

export const moveRequestSchema = z.strictObject({
  organizationId: organizationIdSchema,
  to: cellNameSchema,
  dryRun: z.boolean().default(false),
  autoApprove: z.boolean().default(false),
  carryJobs: z.boolean().default(false),
  carryHolds: z.boolean().default(false),
  rowsPerSecond: z.int().min(1).optional(),
  maxPause: durationSchema.optional(),
});

export const moveRoutes = [
  route({
    method: 'post',
    path: '/v1/moves',
    summary: 'Start moving an organization to another cell',
    body: moveRequestSchema,
    answer: operationSchema,
    location: ({ id }) => `/v1/moves/${id}`,
    async handle({ body }, context) {
      const { platform } = context;
      const { organizationId, to, maxPause, ...flags } = body;
      const { cell } = await getOrganization(platform.control, organizationId);
      await Promise.all([platform.cell(cell), platform.cell(to)].map(requireInstalled));

      const request = { ...flags, to, maxPauseMs: maxPause };
      return changeOrganization(platform.control, organizationId, async (tx, organization) =>
        showOperation(await admitMove(tx, organization, request, context)),
      );
    },
  }),

  route({
    method: 'get',
    path: '/v1/moves',
    summary: 'List moves, newest first',
    query: z.strictObject({
      ...pageQuery,
      organizationId: organizationIdSchema.optional(),
      unfinished: z.stringbool().optional(),
    }),
    answer: pageOf(operationSchema),
    handle: ({ query }, { platform }) =>
      paginate(
        query.limit,
        (limit) => listOperations(platform.control, 'move', { ...query, limit }),
        ({ epoch }) => epoch,
        showOperation,
      ),
  }),

  ...supervisionRoutes('/v1/moves', 'move'),

  route({
    method: 'post',
    path: '/v1/moves/{id}/purge',
    summary: 'Purge the copy that a move left on its source, now',
    params: operationParams,
    answer: operationSchema,
    location: ({ id }) => `/v1/moves/${id}`,
    async handle({ params }, { platform: { control }, workflows, actor }) {
      const record = await getOperation(control, params.id, 'move');
      const move = showOperation(record);
      if (move.kind !== 'move' || move.status !== 'done' || !move.sourceCopy) {
        throw new Refusal('purge_refused', `Move ${move.id} has left no copy to purge.`);
      }
      if (move.sourceCopy === 'purged') return move;
      await reportTrouble(control, move.id, null);
      await workflows.purge(record);
      await auditOperation(control, record, 'purge', actor);
      return { ...move, error: null };
    },
  }),
];
