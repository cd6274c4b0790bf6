import { promisify } from 'node:util';
import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { classifier } from '../db/control/claims';
import { freezeReader } from '../db/control/organizations';
import type { Reader } from '../db/postgres';
import { deniesAccess, Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import { authorize, organizationIn } from './access';
import { authenticator, type Caller } from './auth';
import { CsvFile } from './csv';
import { addHealthRoutes } from './health';
import { replyOnce } from './idempotency';
import { limited } from './limits';
import { metricsHandler } from './metrics';
import { openApiDocument } from './openapi';
import { problemReply, READ_ONLY_HEADER } from './problems';
import { correlate } from './request-id';
import { inputParser, type Context, type Input, type Reply, type Route } from './route';
import { enforcementRoutes } from './routes/enforcement';
import { erasureRoutes } from './routes/erasures';
import { evacuationRoutes } from './routes/evacuations';
import { holdRoutes } from './routes/holds';
import { isolationRoutes } from './routes/isolation';
import { lifecycleRoutes } from './routes/lifecycle';
import { moveRoutes } from './routes/moves';
import { operationRoutes } from './routes/operations';
import { organizationRoutes } from './routes/organizations';
import { peopleRoutes } from './routes/people';
import { readinessRoutes } from './routes/readiness';
import { registryRoutes } from './routes/registry';
import { topologyRoutes } from './routes/topology';
import type { Workflows } from './workflows';

const ROUTES = [
  ...topologyRoutes,
  ...peopleRoutes,
  ...organizationRoutes,
  ...lifecycleRoutes,
  ...holdRoutes,
  ...enforcementRoutes,
  ...readinessRoutes,
  ...erasureRoutes,
  ...isolationRoutes,
  ...moveRoutes,
  ...evacuationRoutes,
  ...operationRoutes,
  ...registryRoutes,
];

/** PostgreSQL stores neither a NUL nor half a surrogate pair. */
function requireStorable(_key: string, value: unknown): unknown {
  if (typeof value === 'string' && (value.includes('\0') || /\p{Cs}/u.test(value)))
    throw new SyntaxError('Not text.');
  return value;
}

// Whatever the content type: a body that was silently skipped would turn a dry run into a move.
const readBody = promisify(express.json({ limit: '100kb', type: () => true, reviver: requireStorable }));

/** All that a worker serves. */
export function createHealthApp(platform: Platform, workflows: Workflows): Express {
  return baseApp(platform, workflows).use(sendProblem);
}

export function createApp(platform: Platform, workflows: Workflows): Express {
  const app = baseApp(platform, workflows);
  app.get('/openapi.json', (_, response) => void response.json(openApiDocument(ROUTES)));

  const authenticate = limited(authenticator(platform), platform.config.api.rateLimit);
  app.get('/metrics', metricsHandler(platform, authenticate));
  app.use('/v1', async (request, response, next) => {
    response.locals.caller = await authenticate(request.get('authorization'), request.socket.remoteAddress);
    next();
  });

  const classify = classifier(platform.control);
  const readFreeze = freezeReader(platform.control);
  // It only adds a header, so it must not fail a request whose work is done.
  const isFrozen = async (id?: string): Promise<boolean> => !!id && readFreeze(id).catch(() => false);
  for (const route of ROUTES) {
    const parse = inputParser(route);
    app[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), async (request, response) => {
      const caller = response.locals.caller as Caller;
      const reauthorize = (control: Reader): Promise<void> =>
        authorize(control, route, caller, request.params.id);
      // Before the body is read, so that a stranger cannot make the service parse anything.
      await reauthorize(platform.control);
      if (route.method !== 'get') {
        await readBody(request, response);
        await reauthorize(platform.control); // The caller decides how long a body takes.
      }
      const input = parse({
        params: { ...request.params },
        query: request.query,
        body: request.body,
      });
      const run = (): Promise<Reply> =>
        answer(route, input, { platform, workflows, classify, reauthorize, ...caller }).catch((error) =>
          problemReply(error, request),
        );
      const key = route.method === 'post' ? request.get('idempotency-key') : undefined;
      const id = organizationIn(route, request.params.id);
      const [reply, wasFrozen] = await Promise.all([
        key === undefined
          ? run()
          : replyOnce(platform.control, { key, actor: caller.actor, route, input }, run),
        isFrozen(id),
      ]);
      const isDenied = deniesAccess((reply.body as { code?: unknown } | undefined)?.code);
      // Asked again, since the request may have thawed it.
      if (wasFrozen && !isDenied && (await isFrozen(id))) response.set(READ_ONLY_HEADER, 'true');
      if (reply.body instanceof CsvFile) await reply.body.send(response);
      else send(response, reply);
    });
  }

  app.use(() => {
    throw new Refusal('not_found', 'There is no such route; /openapi.json lists them.');
  });
  return app.use(sendProblem);
}

function baseApp(platform: Platform, workflows: Workflows): Express {
  const app = express().disable('x-powered-by').disable('etag').use(correlate);
  return addHealthRoutes(app, platform, workflows);
}

function sendProblem(error: unknown, request: Request, response: Response, _next: NextFunction): void {
  send(response, problemReply(error, request));
}

async function answer(route: Route, input: Input, context: Context): Promise<Reply> {
  const body = await route.handle(input, context);
  const location = route.location?.(body);
  return { status: location ? 202 : 200, location, body };
}

function send(response: Response, { status, headers = {}, location, body }: Reply): void {
  if (response.headersSent) return; // A file broke off, and its connection with it.
  if (location) response.location(location);
  response.status(status).set(headers).json(body);
}
