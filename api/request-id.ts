import { randomUUID } from 'node:crypto';
import type { RequestHandler } from 'express';
import { logAbout } from '../services/log';

/** Gives the reply, and every line logged for the request, the caller's id or else a new one. */
export const correlate: RequestHandler = (request, response, next) => {
  const given = request.get('x-request-id') ?? '';
  const id = /^[!-~]{1,200}$/.test(given) ? given : randomUUID();
  response.setHeader('X-Request-Id', id);
  logAbout({ correlation_id: id }, next);
};
