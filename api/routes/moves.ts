import { z } from 'zod';
import {
  auditOperation,
  createOperation,
  getOperation,
  listOperations,
  reportTrouble,
  showOperation,
  unfinishedOperations,
} from '../../db/control/operations';
import { changeOrganization, getOrganization, type OrganizationRecord } from '../../db/control/organizations';
import type { Session } from '../../db/postgres';
import { cellNameSchema } from '../../domain/config';
import { durationSchema } from '../../domain/duration';
import { Refusal } from '../../domain/errors';
import { operationSchema, type MoveOptions } from '../../domain/operation';
import { organizationIdSchema } from '../../domain/organization';
import { requireInstalled } from '../../services/checks';
import { pageOf, pageQuery, paginate } from '../pages';
import { route } from '../route';
import { operationParams, supervisionRoutes } from './operations';
import { requireFreezable } from './holds';

const requestSchema = z.strictObject({
  organizationId: organizationIdSchema,
  to: cellNameSchema,
  dryRun: z.boolean().default(false),
  autoApprove: z.boolean().default(false),
  carryJobs: z.boolean().default(false),
  carryHolds: z.boolean().default(false),
  maxPause: durationSchema.optional(),
});

async function requireMovable(
  tx: Session,
  organization: OrganizationRecord,
  request: z.infer<typeof requestSchema>,
): Promise<void> {
  const { id, cell, holds, isolated } = organization;
  const [busy] = await unfinishedOperations(tx, id);
  if (busy) {
    throw new Refusal(
      'operation_in_progress',
      `Organization ${id} already has a ${busy.kind} under way: ${busy.id}, ${busy.status}.`,
    );
  }
  if (cell === request.to) throw new Refusal('not_movable', `Organization ${id} is already in cell ${cell}.`);
  if (holds.length > 0 && !request.carryHolds) {
    throw new Refusal(
      'organization_held',
      `Organization ${id} is held (${holds.join(', ')}). Thaw it, or pass --carry-holds.`,
    );
  }
  if (!isolated) {
    throw new Refusal(
      'not_movable',
      `Organization ${id} is not isolated: its rows refer to another's. Remove those links, then run cellwright adopt --cell ${cell} ${id}.`,
    );
  }
}

export const moveRoutes = [
  route({
    method: 'post',
    path: '/v1/moves',
    summary: 'Start moving an organization to another cell',
    body: requestSchema,
    answer: operationSchema,
    location: ({ id }) => `/v1/moves/${id}`,
    async handle({ body }, context) {
      const { platform, workflows, actor } = context;
      const { organizationId, to, maxPause, ...flags } = body;
      const { cell } = await getOrganization(platform.control, organizationId);
      await Promise.all([platform.cell(cell), platform.cell(to)].map(requireInstalled));

      return changeOrganization(platform.control, organizationId, async (tx, organization) => {
        await requireMovable(tx, organization, body);
        requireFreezable(organization, 'migration', context);
        const options: MoveOptions = {
          ...flags,
          carryHolds: flags.carryHolds && organization.holds.length > 0,
          reason: 'migration',
          maxPauseMs: maxPause,
          escalateAfterMs: platform.config.drain.escalateAfter,
          keepSourceMs: platform.config.keepSource,
        };
        const ends = { source: organization.cell, destination: to };
        const move = await createOperation(tx, {
          kind: 'move',
          organizationId,
          ...ends,
          options,
          actor,
          status: 'preflight',
        });
        await workflows.start(move); // Before the commit, so that a failure leaves nothing behind.
        return showOperation(move);
      });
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
