import { z } from 'zod';
import { audit } from '../../db/control/audit';
import { holderOf } from '../../db/control/holds';
import {
  createOperation,
  getOperation,
  unfinishedOperations,
  type OperationRecord,
} from '../../db/control/operations';
import { changeOrganization, getOrganization, setReadOnlyMode } from '../../db/control/organizations';
import type { Session } from '../../db/postgres';
import { Refusal } from '../../domain/errors';
import { operationSchema } from '../../domain/operation';
import { organizationSchema } from '../../domain/organization';
import { isFrozen, isToolingReason, REASONS, type Reason } from '../../domain/states';
import { allowsReadOnly, requireFreezable } from '../../services/admission';
import { requireInstalled } from '../../services/checks';
import { showOperation } from '../../services/show';
import { route } from '../route';
import { runCommand } from './lifecycle';
import { organizationParams } from './organizations';

const reasonSchema = z.enum(REASONS);

async function sameFreeze(tx: Session, id: string, reason: Reason): Promise<OperationRecord | undefined> {
  const holder = await holderOf(tx, id, reason);
  if (holder) return getOperation(tx, holder);
  return (await unfinishedOperations(tx, id)).find(
    ({ options, outcome }) => options.reason === reason && !outcome,
  );
}

export const holdRoutes = [
  route({
    method: 'post',
    path: '/v1/organizations/{id}/freeze',
    summary: 'Place a hold, which makes the organization read-only',
    params: organizationParams,
    body: z.strictObject({
      reason: reasonSchema.refine(
        (reason) => !isToolingReason(reason),
        'expected incident, billing or legal',
      ),
    }),
    answer: operationSchema,
    location: ({ id }) => `/v1/operations/${id}`,
    async handle({ params: { id }, body: { reason } }, context) {
      const { platform, workflows, actor } = context;
      await requireInstalled(platform.cell((await getOrganization(platform.control, id)).cell));
      return changeOrganization(platform.control, id, async (tx, organization) => {
        requireFreezable(organization, reason, context);
        const earlier = await sameFreeze(tx, id, reason);
        if (earlier) return showOperation(earlier);

        const options = { reason, escalateAfterMs: platform.config.drain.escalateAfter };
        const draft = {
          kind: 'freeze',
          organizationId: id,
          source: organization.cell,
          options,
          actor,
          status: 'draining',
        } as const;
        const operation = await createOperation(tx, draft);
        await workflows.start(operation); // Before the commit, so that a failure leaves nothing behind.
        return showOperation(operation);
      });
    },
  }),

  route({
    method: 'post',
    path: '/v1/organizations/{id}/thaw',
    summary: 'Lift a hold',
    params: organizationParams,
    body: z.strictObject({ reason: reasonSchema.optional() }),
    answer: organizationSchema,
    handle: ({ params, body }, context) => runCommand(context, params.id, { type: 'thaw', ...body }),
  }),

  route({
    method: 'put',
    path: '/v1/organizations/{id}/read-only-mode',
    summary: 'Say whether the organization may be frozen and moved; null follows the configuration',
    params: organizationParams,
    body: z.strictObject({ enabled: z.boolean().nullable() }),
    answer: z.object({ enabled: z.boolean() }),
    handle: ({ params: { id }, body }, { platform, actor }) =>
      changeOrganization(platform.control, id, async (tx, { state }) => {
        const enabled = allowsReadOnly(body.enabled, platform.config);
        if (!enabled && (isFrozen(state) || (await unfinishedOperations(tx, id)).length > 0)) {
          throw new Refusal(
            'organization_held',
            `Organization ${id} is frozen or has an operation under way.`,
          );
        }
        await setReadOnlyMode(tx, id, body.enabled);
        await audit(tx, id, { event: 'set_read_only_mode', actor, details: body });
        return { enabled };
      }),
  }),
];
