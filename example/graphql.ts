import { type Guard, graphqlSurface } from 'cellwright/guard';
import { json, Router } from 'express';
import { buildSchema, type ExecutionResult, graphql, parse } from 'graphql';
import type { Pool, PoolClient } from 'pg';
import { z } from 'zod';
import { CREATE_ISSUE } from './routes';
import { idSchema, inTransaction, organizationOf, textSchema } from './scope';

const schema = buildSchema(`
  type Issue { id: ID!, title: String! }
  type Query { issues: [Issue!]! }
  type Mutation { createIssue(projectId: ID!, title: String!): Issue }
`);

const callSchema = z.object({
  query: z.string(),
  operationName: z.string().nullish(),
  variables: z.record(z.string(), z.unknown()).nullish(),
});

export function graphqlRoutes(pool: Pool, guard: Guard): Router {
  const guarded = guard.requests(organizationOf, graphqlSurface(parse));

  return Router({ mergeParams: true }).post('/graphql', json(), guarded, async (request, response) => {
    const calls = z.array(callSchema).parse([request.body].flat());
    const results = await inTransaction(pool, async (client) => {
      const rootValue = resolvers(client, organizationOf(request));
      const done: ExecutionResult[] = [];
      for (const { query: source, operationName, variables: variableValues } of calls) {
        const result = await graphql({ schema, rootValue, source, operationName, variableValues });
        // A resolver's error undoes the whole batch, and guard.errors answers it if it was the fence's.
        const failure = result.errors?.find(({ path }) => path)?.originalError;
        if (failure) throw failure;
        done.push(result);
      }
      return done;
    });
    response.json(Array.isArray(request.body) ? results : results[0]);
  });
}

function resolvers(client: PoolClient, organizationId: string): object {
  const query = async (sql: string, ...values: string[]): Promise<object[]> =>
    (await client.query<object>(sql, [organizationId, ...values])).rows;
  return {
    issues: () => query('select id, title from issues where organization_id = $1 order by id desc limit 20'),
    async createIssue({ projectId, title }: Record<string, unknown>) {
      const [issue] = await query(CREATE_ISSUE, idSchema.parse(projectId), textSchema.parse(title));
      return issue;
    },
  };
}
