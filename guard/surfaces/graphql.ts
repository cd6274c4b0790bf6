import type { Request } from 'express';
import { z } from 'zod';
import type { Surface } from './web';

/** The part of graphql's `parse` that the guard uses, so that the application brings its own graphql. */
type Parse = (source: string) => {
  definitions: readonly { kind: string; operation?: string; name?: { value: string } }[];
};

/** Strict, because any other parameter may name a persisted document that the guard cannot see. */
const callSchema = z.strictObject({
  query: z.string(),
  operationName: z.string().nullish(),
  variables: z.unknown().optional(),
  extensions: z
    .unknown()
    .refine((extensions) => !JSON.stringify(extensions).includes('persistedQuery'))
    .optional(),
});

/** GraphQL over HTTP. It goes after the body parser, and judges a batch as a whole. */
export function graphqlSurface(parse: Parse): Surface {
  function onlyReads(call: unknown): boolean {
    try {
      const { query, operationName } = callSchema.parse(call);
      const operations = parse(query).definitions.filter(
        ({ kind, name }) =>
          kind === 'OperationDefinition' && (!operationName || name?.value === operationName),
      );
      return operations.length > 0 && operations.every(({ operation }) => operation !== 'mutation');
    } catch {
      return false;
    }
  }

  return {
    stance: (request) =>
      request.method === 'OPTIONS' || callsOf(request).every(onlyReads) ? 'read' : 'write',
    explain(response, { code, message }) {
      const result = { errors: [{ message, extensions: { code } }] };
      // A batching client expects one result for each call.
      const body: unknown = response.req.body;
      response.json(Array.isArray(body) ? body.map(() => result) : result);
    },
  };
}

function callsOf({ method, query, body }: Request): unknown[] {
  const inUrl = Object.keys(query).length > 0;
  if (body === undefined && (method === 'GET' || method === 'HEAD')) return inUrl ? [query] : [];
  // Some servers mix the URL's parameters with the body's, so which operation would run is unknown.
  if ('query' in query || 'operationName' in query) return [undefined];
  return [body as unknown].flat();
}
