import { z } from 'zod';
import { findReceipt } from '../../db/control/erasures';
import {
  auditOperation,
  createOperation,
  getOperation,
  unfinishedOperations,
} from '../../db/control/operations';
import { reportErasure } from '../../db/control/progress';
import { changeOrganization } from '../../db/control/organizations';
import { receiptSchema } from '../../domain/erasure';
import { Refusal } from '../../domain/errors';
import { operationSchema } from '../../domain/operation';
import { requireInstalled } from '../../services/checks';
import { requireErasable } from '../../services/erasure';
import { showOperation } from '../../services/show';
import { route } from '../route';
import { organizationParams as params } from './organizations';

export const erasureRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/hard-delete',
    summary: 'Erase a soft-deleted organization for good, or run a failed erasure again',
    params,
    body: z.strictObject({
      dryRun: z.boolean().default(false),
      withContents: z.boolean().default(false),
      unknownCopies: z.boolean().default(false),
      rowsPerSecond: z.int().min(1).optional(),
    }),
    answer: operationSchema,
    location: ({ id }) => `/v1/operations/${id}`,
    async handle({ params: { id }, body }, { platform, workflows, actor }) {
      await Promise.all(platform.cells.map(requireInstalled));
      return changeOrganization(platform.control, id, async (tx, organization) => {
        const [busy] = await unfinishedOperations(tx, id);
        if (busy?.kind === 'erasure' && !busy.options.dryRun && !body.dryRun) {
          if (!busy.outcome) return showOperation(busy);
          if (busy.status === 'failed') await auditOperation(tx, busy, 'retry', actor);
          await reportErasure(tx, busy.id, {});
          await workflows.wake(busy, 'retry');
          return showOperation(await getOperation(tx, busy.id));
        }
        if (!body.dryRun) await requireErasable(platform, tx, organization, { actor, ...body });
        if (busy)
          throw new Refusal(
            'operation_in_progress',
            `Organization ${id} has a ${busy.kind} under way: ${busy.id}.`,
          );

        const options = { ...body, escalateAfterMs: platform.config.drain.escalateAfter };
        const source = organization.cell;
        const erasure = await createOperation(tx, {
          kind: 'erasure',
          organizationId: id,
          source,
          options,
          actor,
          status: 'preflight',
        });
        await workflows.start(erasure);
        return showOperation(erasure);
      });
    },
  }),

  route({
    method: 'get',
    path: '/v1/organizations/{id}/receipt',
    summary: 'Fetch the receipt of an erased organization',
    params,
    answer: receiptSchema,
    async handle({ params: { id } }, { platform }) {
      const receipt = await findReceipt(platform.control, id);
      if (!receipt) throw new Refusal('not_found', `No organization ${id} has been erased.`);
      return receipt;
    },
  }),
];
