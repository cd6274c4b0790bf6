import { OpenApiGeneratorV31, OpenAPIRegistry } from '@asteasolutions/zod-to-openapi';
import type { z } from 'zod';
import { problemSchema } from './problems';
import type { Route } from './route';

export function openApiDocument(routes: Route[]): object {
  const registry = new OpenAPIRegistry();
  registry.registerComponent('securitySchemes', 'bearer', { type: 'http', scheme: 'bearer' });
  for (const route of routes) {
    const { method, path, summary, params, query, body, answer } = route;
    registry.registerPath({
      method,
      path,
      summary,
      request: {
        params: params as z.ZodObject | undefined,
        query: query as z.ZodObject | undefined,
        body: body && { content: { 'application/json': { schema: body } } },
      },
      responses: {
        [route.location ? 202 : 200]: {
          description: summary,
          content: { 'application/json': { schema: answer } },
        },
        default: {
          description: 'A problem',
          content: { 'application/problem+json': { schema: problemSchema } },
        },
      },
    });
  }
  return new OpenApiGeneratorV31(registry.definitions).generateDocument({
    openapi: '3.1.0',
    info: { title: 'Cellwright', version: '1' },
    security: [{ bearer: [] }],
  });
}
