import { z } from 'zod';
import { getOperation, showOperation } from '../../db/control/operations';
import { Refusal } from '../../domain/errors';
import {
  DECISION_SUMMARIES,
  DECISIONS,
  isFinal,
  operationSchema,
  type OperationKind,
} from '../../domain/operation';
import { route, type Route } from '../route';

export const operationParams = z.object({ id: z.guid('expected the id of a move or other operation') });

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
      async handle({ params }, { platform, workflows, actor }) {
        const operation = await getOperation(platform.control, params.id, kind);
        if (isFinal(operation.status)) {
          throw new Refusal(
            'operation_ended',
            `Cannot ${decision}: the ${operation.kind} is ${operation.status}.`,
          );
        }
        await workflows.decide(operation, decision, actor);
        return showOperation(await getOperation(platform.control, params.id));
      },
    }),
  );
  return [show, ...decide];
}

export const operationRoutes = supervisionRoutes('/v1/operations');
