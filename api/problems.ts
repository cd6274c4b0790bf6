import { STATUS_CODES } from 'node:http';
import type { Request } from 'express';
import { z } from 'zod';
import { ERROR_STATUS } from '../domain/errors';
import { failureSchema, type Failure } from '../domain/operation';
import { organizationIdSchema } from '../domain/organization';
import { describeFailure } from '../services/failure';
import { log } from '../services/log';
import { Throttled } from './limits';
import type { Reply } from './route';
import { WriteRefused } from './writable';

export const READ_ONLY_HEADER = 'X-Organization-Read-Only';

export const problemSchema = z
  .object({
    type: z.string(),
    title: z.string(),
    status: z.int(),
    detail: z.string(),
    code: z.union([failureSchema.shape.code, z.enum(['organization_read_only', 'organization_unavailable'])]),
  })
  .meta({ id: 'Problem' });

/** Express and its body parser mark the errors that are the client's with a status. */
function describeRequestError(error: unknown): Failure | undefined {
  const status = error instanceof Error && 'status' in error ? Number(error.status) : 500;
  if (status === 413) return { code: 'too_large', message: 'The request body is too large.' };
  return status < 500
    ? { code: 'invalid_request', message: 'The path or the JSON body is malformed.' }
    : undefined;
}

function describe(error: unknown): {
  status: number;
  code: string;
  message: string;
  retryAfterSeconds?: number;
} {
  if (error instanceof WriteRefused) return error.refusal;
  const failure = describeRequestError(error) ?? describeFailure(error);
  const status = ERROR_STATUS[failure.code];
  if (error instanceof Throttled) return { ...failure, status, retryAfterSeconds: error.retryAfterSeconds };
  return { ...failure, status, retryAfterSeconds: status === 503 ? 5 : undefined };
}

/** Any error as an RFC 9457 problem. */
export function problemReply(error: unknown, { method, path, params, body }: Request): Reply {
  const { status, code, message, retryAfterSeconds } = describe(error);
  const isFreeze = code === 'organization_read_only';
  if ((status >= 500 && !isFreeze) || code === 'illegal_transition') {
    const named = path.startsWith('/v1/organizations/')
      ? params?.id
      : (body as { organizationId?: unknown } | undefined)?.organizationId;
    log.error(
      { organization_id: organizationIdSchema.safeParse(named).data, method, path, code, message },
      'request failed',
    );
  }

  const headers: Record<string, string> = { 'Content-Type': 'application/problem+json' };
  if (status === 401) headers['WWW-Authenticate'] = 'Bearer';
  if (retryAfterSeconds) headers['Retry-After'] = String(retryAfterSeconds);
  if (isFreeze) headers[READ_ONLY_HEADER] = 'true';
  const detail = status === 500 ? 'The service failed; its log says why.' : message;
  return {
    status,
    headers,
    body: { type: 'about:blank', title: STATUS_CODES[status], status, detail, code },
  };
}
