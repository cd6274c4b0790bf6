import { z } from 'zod';
import { createOperation, unfinishedOperations } from '../../db/control/operations';
import { changeOrganization, getOrganization } from '../../db/control/organizations';
import { Refusal } from '../../domain/errors';
import { operationSchema, type IsolationOptions } from '../../domain/operation';
import { requireFreezable } from '../../services/admission';
import { requireInstalled } from '../../services/checks';
import { showOperation } from '../../services/show';
import { route } from '../route';
import { organizationParams } from './organizations';

export const isolationRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/isolate',
    summary: 'Cut the ties between an organization and all others, so that it can move',
    params: organizationParams,
    body: z.strictObject({ dryRun: z.boolean().default(false) }),
    answer: operationSchema,
    location: ({ id }) => `/v1/operations/${id}`,
    async handle({ params: { id }, body: { dryRun } }, context) {
      const { platform, workflows, actor } = context;
      await requireInstalled(platform.cell((await getOrganization(platform.control, id)).cell));
      return changeOrganization(platform.control, id, async (tx, organization) => {
        const { state, cell } = organization;
        const [busy] = await unfinishedOperations(tx, id);
        if (busy?.kind === 'isolation' && busy.options.dryRun === dryRun && busy.outcome !== 'undone')
          return showOperation(busy);
        if (busy) {
          const message = `Organization ${id} is busy with the ${busy.kind} ${busy.id}.`;
          throw new Refusal('operation_in_progress', message);
        }
        if (state !== 'active') {
          const message = `Cannot isolate organization ${id}: it is ${state}, not active.`;
          throw new Refusal('illegal_transition', message);
        }
        requireFreezable(organization, 'isolation', context);

        const escalateAfterMs = platform.config.drain.escalateAfter;
        const options: IsolationOptions = { dryRun, reason: 'isolation', escalateAfterMs };
        const isolation = await createOperation(tx, {
          kind: 'isolation',
          organizationId: id,
          source: cell,
          options,
          actor,
          status: 'preflight',
        });
        await workflows.start(isolation); // Before the commit, so that a failure leaves nothing behind.
        return showOperation(isolation);
      });
    },
  }),
];
