import { promisify } from 'node:util';
import express, { type Express } from 'express';
import { Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import { authorize } from './access';
import { authenticator, type Caller } from './auth';
import { openApiDocument } from './openapi';
import { sendProblem } from './problems';
import { parseInput } from './route';
import { erasureRoutes } from './routes/erasures';
import { moveRoutes } from './routes/moves';
import { operationRoutes } from './routes/operations';
import { organizationRoutes } from './routes/organizations';
import { topologyRoutes } from './routes/topology';
import { userRoutes } from './routes/users';
import type { Workflows } from './workflows';

const ROUTES = [
  ...topologyRoutes,
  ...userRoutes,
  ...organizationRoutes,
  ...erasureRoutes,
  ...moveRoutes,
  ...operationRoutes,
];

/** PostgreSQL stores neither a NUL nor half a surrogate pair. */
function requireStorable(_key: string, value: unknown): unknown {
  if (typeof value === 'string' && (value.includes('\0') || /\p{Cs}/u.test(value)))
    throw new SyntaxError('Not text.');
  return value;
}

// Whatever the content type: a body that was silently skipped would turn a dry run into a move.
const readBody = promisify(express.json({ limit: '100kb', type: () => true, reviver: requireStorable }));

export function createApp(platform: Platform, workflows: Workflows): Express {
  const app = express().disable('x-powered-by').disable('etag');

  app.get('/healthz', (_, response) => void response.json({ status: 'ok' }));
  app.get('/readyz', async (_, response) => {
    await Promise.all([platform.control.rows('select from control.cells'), workflows.ping()]);
    response.json({ status: 'ok' });
  });
  app.get('/openapi.json', (_, response) => void response.json(openApiDocument(ROUTES)));

  const authenticate = authenticator(platform);
  app.use('/v1', async (request, response, next) => {
    response.locals.caller = await authenticate(request.get('authorization'));
    next();
  });

  for (const route of ROUTES) {
    app[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), async (request, response) => {
      const caller = response.locals.caller as Caller;
      // Before the body is read, so that a stranger cannot make the service parse anything.
      await authorize(platform.control, route, caller, request.params.id);
      await readBody(request, response);
      const input = parseInput(route, {
        params: { ...request.params },
        query: request.query,
        body: request.body,
      });
      const answer = await route.handle(input, { platform, workflows, ...caller });
      if (route.location) response.status(202).location(route.location(answer));
      response.json(answer);
    });
  }

  app.use(() => {
    throw new Refusal('not_found', 'There is no such route; /openapi.json lists them.');
  });
  return app.use(sendProblem);
}
