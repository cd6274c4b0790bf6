import { OpenApiGeneratorV31, OpenAPIRegistry } from '@asteasolutions/zod-to-openapi';
import { z } from 'zod';
import { csvFileSchema } from './csv';
import { problemSchema } from './problems';
import type { Access, Route } from './route';

const CALLERS: Record<Access, string> = {
  admin: 'For admins.',
  owner: "For the organization's owners, and admins.",
  member: "For the organization's members, and admins.",
  visitor: 'For anyone who may see the organization.',
  user: 'For anyone who has signed in.',
};
const postHeaders = z.object({ 'Idempotency-Key': z.string().min(1).max(255).optional() });

export function openApiDocument(routes: Route[]): object {
  const registry = new OpenAPIRegistry();
  registry.registerComponent('securitySchemes', 'bearer', { type: 'http', scheme: 'bearer' });
  for (const route of routes) {
    const { method, path, summary, params, query, body, answer } = route;
    registry.registerPath({
      method,
      path,
      summary,
      description: CALLERS[route.access ?? 'admin'],
      request: {
        headers: method === 'post' && !route.repeatable ? postHeaders : undefined,
        params: params as z.ZodObject | undefined,
        query: query as z.ZodObject | undefined,
        body: body && { content: { 'application/json': { schema: body } } },
      },
      responses: {
        [route.location ? 202 : 200]: {
          description: summary,
          content:
            answer === csvFileSchema
              ? { 'text/csv': { schema: z.string() } }
              : { 'application/json': { schema: answer } },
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
