import { z } from 'zod';
import {
  decideOutcome,
  getOperation,
  showOperation,
  type OperationRecord,
} from '../../db/control/operations';
import { changeOrganization } from '../../db/control/organizations';
import { Refusal } from '../../domain/errors';
import {
  abortBy,
  DECISION_SUMMARIES,
  DECISIONS,
  isFinal,
  operationSchema,
  type OperationKind,
} from '../../domain/operation';
import { route, type Context, type Route } from '../route';

export const operationParams = z.object({ id: z.guid('expected the id of a move or other operation') });

/** Decided here and not in the workflow, which takes no message while the steps of a pause are running. */
async function abort(operation: OperationRecord, { platform, workflows, actor }: Context): Promise<void> {
  const { outcome } = await changeOrganization(platform.control, operation.organizationId, async (tx) => {
    await decideOutcome(tx, operation, actor, abortBy(actor));
    await workflows.wake(operation, 'abort');
    return getOperation(tx, operation.id);
  });
  if (outcome === 'committed') {
    throw new Refusal(
      'decision_not_expected',
      `It is too late to abort: the ${operation.kind} is finishing.`,
    );
  }
}

/** The routes that follow and steer operations: under `base`, and only of `kind` if one is given. */
export function supervisionRoutes(base: string, kind?: OperationKind): Route[] {
  const show = route({
    method: 'get',
    path: `${base}/{id}`,
    summary: `Show one ${kind ?? 'operation'}`,
    params: operationParams,
    answer: operationSchema,
    handle: async ({ params }, { platform }) =>
      showOperation(await getOperation(platform.control, params.id, kind)),
  });
  const decide = DECISIONS.map((decision) =>
    route({
      method: 'post',
      path: `${base}/{id}/${decision}`,
      summary: DECISION_SUMMARIES[decision],
      params: operationParams,
      answer: operationSchema,
      location: ({ id }) => `${base}/${id}`,
      async handle({ params }, context) {
        const { platform, workflows, actor } = context;
        const operation = await getOperation(platform.control, params.id, kind);
        if (isFinal(operation.status)) {
          throw new Refusal(
            'operation_ended',
            `Cannot ${decision}: the ${operation.kind} is ${operation.status}.`,
          );
        }
        await (decision === 'abort'
          ? abort(operation, context)
          : workflows.decide(operation, decision, actor));
        return showOperation(await getOperation(platform.control, params.id));
      },
    }),
  );
  return [show, ...decide];
}

export const operationRoutes = supervisionRoutes('/v1/operations');
