import { z } from 'zod';
import { getOperation, type OperationRecord } from '../../db/control/operations';
import { Refusal } from '../../domain/errors';
import {
  DECISION_SUMMARIES,
  DECISIONS,
  isFinal,
  operationSchema,
  workflowIdOf,
  type OperationKind,
} from '../../domain/operation';
import { abortOperation } from '../../services/admission';
import { showOperation } from '../../services/show';
import { route, type Context, type Route } from '../route';
import { checkOperation } from '../terminated';

export const operationParams = z.object({ id: z.guid('expected the id of a move or other operation') });

async function abort(operation: OperationRecord, context: Context): Promise<void> {
  // An abort is also what revives a terminated workflow. Past the point of no return, that finishes its work.
  const revives =
    operation.kind !== 'erasure' && (await context.workflows.wasTerminated(workflowIdOf(operation)));
  if ((await abortOperation(operation, context)) === 'committed' && !revives) {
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
    handle: async ({ params }, { platform, workflows }) =>
      checkOperation(workflows, showOperation(await getOperation(platform.control, params.id, kind))),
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
