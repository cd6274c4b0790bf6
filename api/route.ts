import { z } from 'zod';
import type { Classify } from '../db/control/claims';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { describeIssue } from '../domain/issues';
import type { Platform } from '../services/platform';
import type { Caller } from './auth';
import type { Workflows } from './workflows';

export interface Context extends Caller {
  platform: Platform;
  workflows: Workflows;
  classify: Classify;
  /** Asks again whether the caller may call this route. */
  reauthorize(control: Reader): Promise<void>;
}

/**
 * Who may call a route, besides admins. `member` and `owner` are of the organization in the path's `{id}`;
 * a `visitor` is a member or, if it is public, any user; `user` is anyone who has signed in.
 */
export type Access = 'admin' | 'owner' | 'member' | 'visitor' | 'user';

export interface Reply {
  status: number;
  headers?: Record<string, string>;
  location?: string;
  body: unknown;
}

export interface Input<Params = unknown, Query = unknown, Body = unknown> {
  params: Params;
  query: Query;
  body: Body;
}

/** One definition serves the request, validates it, and describes it in the OpenAPI document. */
export interface Route<Params = unknown, Query = unknown, Body = unknown, Answer = unknown> {
  method: 'get' | 'post' | 'patch' | 'put' | 'delete';
  /** With parameters in braces. */
  path: string;
  summary: string;
  /** By default, admins only. */
  access?: Access;
  /** A POST that is harmless to repeat. It ignores an Idempotency-Key, so no verdict is replayed and no token stored. */
  repeatable?: true;
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  body?: z.ZodType<Body>;
  answer: z.ZodType<Answer>;
  /** For work that goes on after the answer, which is then a 202: where to follow it. */
  location?(answer: Answer): string;
  handle(input: Input<Params, Query, Body>, context: Context): Promise<NoInfer<Answer>>;
}

export function route<Params, Query, Body, Answer>(definition: Route<Params, Query, Body, Answer>): Route {
  return definition;
}

const NOTHING = z.strictObject({});

/** Made once for each route, since zod compiles a schema when it is first used. */
export function inputParser({
  params = NOTHING,
  query = NOTHING,
  body = NOTHING,
}: Route): (raw: Input) => Input {
  const schema = z.object({ params, query, body });
  return (raw) => {
    const parsed = schema.safeParse({ ...raw, body: raw.body ?? {} });
    if (parsed.success) return parsed.data;
    throw new Refusal('invalid_request', parsed.error.issues.map(describeIssue).join('; '));
  };
}
