import express, { type Express } from 'express';
import { Refusal } from '../domain/errors';
import type { Actor } from '../domain/lifecycle';
import type { Platform } from '../services/platform';
import { authenticate } from './auth';
import { openApiDocument } from './openapi';
import { sendProblem } from './problems';
import { parseInput } from './route';
import { moveRoutes } from './routes/moves';
import { operationRoutes } from './routes/operations';
import { organizationRoutes } from './routes/organizations';
import { topologyRoutes } from './routes/topology';
import type { Workflows } from './workflows';

const ROUTES = [...topologyRoutes, ...organizationRoutes, ...moveRoutes, ...operationRoutes];

export function createApp(platform: Platform, workflows: Workflows): Express {
  const app = express().disable('x-powered-by').disable('etag');

  app.get('/healthz', (_, response) => void response.json({ status: 'ok' }));
  app.get('/readyz', async (_, response) => {
    await Promise.all([platform.control.rows('select from control.cells'), workflows.ping()]);
    response.json({ status: 'ok' });
  });
  app.get('/openapi.json', (_, response) => void response.json(openApiDocument(ROUTES)));

  // Before the body is read, so that a stranger cannot make the service parse anything.
  app.use('/v1', (request, response, next) => {
    response.locals.actor = authenticate(platform.config, request.get('authorization'));
    next();
  });
  // Whatever the content type: a body that was silently skipped would turn a dry run into a move.
  app.use('/v1', express.json({ limit: '100kb', type: () => true }));

  for (const route of ROUTES) {
    app[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), async ({ params, query, body }, response) => {
      const input = parseInput(route, { params: { ...params }, query, body });
      const answer = await route.handle(input, {
        platform,
        workflows,
        actor: response.locals.actor as Actor,
        isAdmin: true,
      });
      if (route.location) response.status(202).location(route.location(answer));
      response.json(answer);
    });
  }

  app.use(() => {
    throw new Refusal('not_found', 'There is no such route; /openapi.json lists them.');
  });
  return app.use(sendProblem);
}
