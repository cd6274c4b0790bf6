// What happens to an authenticated request: authorize, parse, answer once, and reply.
import { promisify } from 'node:util';
import express, { type RequestHandler, type Response } from 'express';
import { classifier } from '../db/control/claims';
import { freezeReader } from '../db/control/organizations';
import type { Reader } from '../db/postgres';
import { deniesAccess } from '../domain/errors';
import type { Platform } from '../services/platform';
import { authorize, organizationIn } from './access';
import type { Caller } from './auth';
import { CsvFile } from './csv';
import { replyOnce } from './idempotency';
import { problemReply, READ_ONLY_HEADER } from './problems';
import { inputParser, type Context, type Input, type Reply, type Route } from './route';
import type { Workflows } from './workflows';

/** PostgreSQL stores neither a NUL nor half a surrogate pair. */
function requireStorable(_key: string, value: unknown): unknown {
  if (typeof value === 'string' && (value.includes('\0') || /\p{Cs}/u.test(value)))
    throw new SyntaxError('Not text.');
  return value;
}

// Whatever the content type: a body that was silently skipped would turn a dry run into a move.
const readBody = promisify(express.json({ limit: '100kb', type: () => true, reviver: requireStorable }));

export function handlers(platform: Platform, workflows: Workflows): (route: Route) => RequestHandler {
  const { control } = platform;
  const classify = classifier(control);
  const readFreeze = freezeReader(control);
  // It only adds a header, so it must not fail a request whose work is done.
  const isFrozen = (id: string): Promise<boolean> => readFreeze(id).catch(() => false);

  return (route) => {
    const parse = inputParser(route);
    return async (request, response) => {
      const caller = response.locals.caller as Caller;
      const reauthorize = (db: Reader): Promise<void> => authorize(db, route, caller, request.params.id);
      // Before the body is read, so that a stranger cannot make the service parse anything.
      await reauthorize(control);
      if (route.method !== 'get') {
        await readBody(request, response);
        await reauthorize(control); // The caller decides how long a body takes.
      }
      const input = parse({ params: { ...request.params }, query: request.query, body: request.body });

      const context = { platform, workflows, classify, reauthorize, ...caller };
      const run = (): Promise<Reply> =>
        answer(route, input, context).catch((error) => problemReply(error, request));
      const key = route.method === 'post' && !route.repeatable ? request.get('idempotency-key') : undefined;
      const id = organizationIn(route, request.params.id);
      const wasFrozen = id !== undefined && isFrozen(id);
      const reply = await (key === undefined
        ? run()
        : replyOnce(control, { key, actor: caller.actor, route, input }, run));

      const isDenied = deniesAccess((reply.body as { code?: unknown } | undefined)?.code);
      // Asked again, since the request may have thawed it.
      if (id !== undefined && !isDenied && (await wasFrozen) && (await isFrozen(id)))
        response.set(READ_ONLY_HEADER, 'true');
      if (reply.body instanceof CsvFile) await reply.body.send(response);
      else send(response, reply);
    };
  };
}

async function answer(route: Route, input: Input, context: Context): Promise<Reply> {
  const body = await route.handle(input, context);
  const location = route.location?.(body);
  return { status: location ? 202 : 200, location, body };
}

export function send(response: Response, { status, headers = {}, location, body }: Reply): void {
  if (response.headersSent) return; // A file broke off, and its connection with it.
  if (location) response.location(location);
  response.status(status).set(headers).json(body);
}
