import { STATUS_CODES } from 'node:http';
import type { ErrorRequestHandler, NextFunction, Request, RequestHandler, Response } from 'express';
import { isFenceError } from '../db/cell/standing';
import type { Standing } from '../domain/fence';
import { BRIEFLY_READ_ONLY, type Refusal, refusalFor } from '../domain/refusal';
import { isFrozen } from '../domain/states';
import type { StandingCache } from './cache';
import { context, organizationIdOf, type OrganizationKey } from './context';

type Resolved = OrganizationKey | null | undefined;

/** Finds the organization that a request is about. A request about none is let through. */
export type Resolver<Params> = (request: Request<Params>) => Resolved | PromiseLike<Resolved>;

const READ_METHODS = new Set(['GET', 'HEAD', 'OPTIONS']);

export function guardRequests<Params>(
  cache: StandingCache,
  resolve: Resolver<Params>,
): RequestHandler<Params> {
  function check(key: unknown, response: Response, next: NextFunction): Promise<void> | void {
    const id = organizationIdOf(key);
    if (id === undefined) return context.run(undefined, next);
    const cached = cache.peek(id);
    if (cached) return decide(id, cached, response, next);
    return cache.get(id).then((standing) => decide(id, standing, response, next));
  }

  // Not async: the usual request, with a plain resolver and a warm cache, creates no promise.
  return (request, response, next) => {
    const key = resolve(request);
    if (typeof key !== 'object' || key === null) return check(key, response, next);
    return Promise.resolve(key).then((resolved) => check(resolved, response, next));
  };
}

export function mapFenceErrors(cache: StandingCache): ErrorRequestHandler {
  return async (error, _request, response, next) => {
    if (response.headersSent || !isFenceError(error)) return next(error);
    // The cache has just been proved wrong, so ask the cell.
    const id = response.locals.cellwrightOrganizationId as string | undefined;
    const standing = id === undefined ? null : await cache.get(id, 0);
    // A fence that has opened since, or was another organization's, is worth a retry too.
    refuse(response, (standing && refusalFor(standing, 'write')) ?? BRIEFLY_READ_ONLY);
  };
}

function decide(id: string, standing: Standing | null, response: Response, next: NextFunction): void {
  const refusal = refusalFor(standing, READ_METHODS.has(response.req.method) ? 'read' : 'write');
  if (refusal) return refuse(response, refusal);
  if (standing && isFrozen(standing.state)) markReadOnly(response);
  // An error may come from a pooled connection's callback, which runs in some other request's context.
  response.locals.cellwrightOrganizationId = id;
  context.run(id, next);
}

function refuse(response: Response, { status, code, message, retryAfterSeconds }: Refusal): void {
  if (code === 'organization_read_only') markReadOnly(response);
  if (retryAfterSeconds) response.setHeader('Retry-After', retryAfterSeconds);
  response.setHeader('X-Organization-Refusal', code);
  response
    .status(status)
    .type('application/problem+json')
    .json({ title: STATUS_CODES[status], status, code, detail: message });
}

function markReadOnly(response: Response): void {
  response.setHeader('X-Organization-Read-Only', 'true');
}
