import { z } from 'zod';
import { audit } from '../../db/control/audit';
import { holderOf } from '../../db/control/holds';
import {
  createOperation,
  getOperation,
  showOperation,
  unfinishedOperations,
  type OperationRecord,
} from '../../db/control/operations';
import {
  changeOrganization,
  getOrganization,
  setReadOnlyMode,
  type OrganizationRecord,
} from '../../db/control/organizations';
import type { Session } from '../../db/postgres';
import type { Config } from '../../domain/config';
import { Refusal } from '../../domain/errors';
import { checkTransition } from '../../domain/lifecycle';
import { operationSchema } from '../../domain/operation';
import { organizationSchema } from '../../domain/organization';
import { isFrozen, isToolingReason, REASONS, type Reason } from '../../domain/states';
import { requireInstalled } from '../../services/checks';
import { route, type Context } from '../route';
import { runCommand } from './lifecycle';
import { organizationParams } from './organizations';

const reasonSchema = z.enum(REASONS);

function allowsReadOnly(flag: boolean | null, { readOnlyMode, deployment }: Config): boolean {
  return flag ?? readOnlyMode ?? deployment === 'saas';
}

export function requireFreezable(
  organization: OrganizationRecord,
  reason: Reason,
  { platform, actor }: Context,
): void {
  if (isFrozen(organization.state)) return;
  if (!allowsReadOnly(organization.readOnlyMode, platform.config)) {
    const message = `Read-only mode is off for organization ${organization.id}; run cellwright org read-only-mode ${organization.id} on.`;
    throw new Refusal('read_only_mode_off', message);
  }
  const isDefault = organization.id === platform.config.defaultOrganization;
  checkTransition(organization, { event: 'start_read_only', actor, reason, isDefault });
}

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
