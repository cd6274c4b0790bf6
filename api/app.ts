import express, { type Express, type NextFunction, type Request, type Response } from 'express';
import { Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import { authenticator } from './auth';
import { handlers, send } from './handler';
import { addHealthRoutes } from './health';
import { limited } from './limits';
import { metricsHandler } from './metrics';
import { openApiDocument } from './openapi';
import { problemReply } from './problems';
import { correlate } from './request-id';
import { ROUTES } from './routes';
import type { Workflows } from './workflows';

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

  const handlerOf = handlers(platform, workflows);
  for (const route of ROUTES) app[route.method](route.path.replace(/\{(\w+)\}/g, ':$1'), handlerOf(route));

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
