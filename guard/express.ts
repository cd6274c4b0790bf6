import type { ErrorRequestHandler, NextFunction, Request, RequestHandler, Response } from 'express';
import type { Denial } from '../domain/refusal';
import { NOBODY, type StandingCache } from './cache';
import { context, organizationIdOf, type OrganizationKey } from './context';
import { decide, refusalOf, type Verdict } from './decisions';
import { type Surface, web } from './surfaces/web';

type Resolved = OrganizationKey | null | undefined;

/** Finds the organization that a request is about. Only instance maintenance stops a request about none. */
export type Resolver<Params> = (request: Request<Params>) => Resolved | PromiseLike<Resolved>;

/** Kept on the response: an error may come from a pooled connection's callback, in another request's context. */
interface Admission {
  id?: string;
  surface: Surface;
}

const READ_ONLY_HEADER = 'X-Organization-Read-Only';
const BANNER = 'Read-only mode: you can view everything, but changes cannot be saved.';

/** The text that a page must show, if any. It is the same for every hold and for instance maintenance. */
export function bannerOf(response: Response): string | undefined {
  return response.hasHeader(READ_ONLY_HEADER) ? BANNER : undefined;
}

export function guardRequests<Params>(
  cache: StandingCache,
  resolve: Resolver<Params>,
  surface: Surface,
): RequestHandler<Params> {
  function admit(key: unknown, response: Response, next: NextFunction): Promise<void> | void {
    const id = organizationIdOf(key);
    function apply({ refusal, readOnly }: Verdict): void {
      if (readOnly) response.setHeader(READ_ONLY_HEADER, 'true');
      if (refusal) return refuse(response, surface, refusal);
      response.locals.cellwright = { id, surface } satisfies Admission;
      context.run(id, next);
    }
    const verdict = decide(cache, id ?? NOBODY, () => surface.stance(response.req));
    return 'then' in verdict ? verdict.then(apply) : apply(verdict);
  }

  // Not async: the usual request, with a plain resolver and a warm cache, creates no promise.
  return (request, response, next) => {
    const key = resolve(request);
    if (typeof key !== 'object' || key === null) return admit(key, response, next);
    return Promise.resolve(key).then((resolved) => admit(resolved, response, next));
  };
}

export function mapFenceErrors(cache: StandingCache): ErrorRequestHandler {
  return async (error, _request, response, next) => {
    const { id, surface } = (response.locals.cellwright ?? { surface: web }) as Admission;
    const refusal = await refusalOf(cache, id, error);
    if (!refusal || response.headersSent) return next(error);
    refuse(response, surface, refusal);
  };
}

function refuse(response: Response, surface: Surface, refusal: Denial): void {
  if (refusal.code === 'organization_read_only') response.setHeader(READ_ONLY_HEADER, 'true');
  if (refusal.retryAfterSeconds) response.setHeader('Retry-After', refusal.retryAfterSeconds);
  response.status(refusal.status).setHeader('X-Organization-Refusal', refusal.code);
  surface.explain(response, refusal);
}
