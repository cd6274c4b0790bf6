import { STATUS_CODES } from 'node:http';
import type { ErrorRequestHandler } from 'express';
import { z } from 'zod';
import { ERROR_STATUS } from '../domain/errors';
import { failureSchema, type Failure } from '../domain/operation';
import { describeFailure } from '../services/failure';
import { log } from '../services/log';
import { WriteRefused } from './writable';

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
  return { ...failure, status, retryAfterSeconds: status === 503 ? 5 : undefined };
}

/** Answers any error as an RFC 9457 problem. */
export const sendProblem: ErrorRequestHandler = (error: unknown, request, response, _next) => {
  const { status, code, message, retryAfterSeconds } = describe(error);
  const isFreeze = code === 'organization_read_only';
  if (isFreeze) response.set('X-Organization-Read-Only', 'true');
  if ((status >= 500 && !isFreeze) || code === 'illegal_transition') {
    log.error({ method: request.method, path: request.path, code, message }, 'request failed');
  }
  if (status === 401) response.set('WWW-Authenticate', 'Bearer');
  if (retryAfterSeconds) response.set('Retry-After', String(retryAfterSeconds));
  const detail = status === 500 ? 'The service failed; its log says why.' : message;
  response
    .status(status)
    .type('application/problem+json')
    .json({ type: 'about:blank', title: STATUS_CODES[status], status, detail, code });
};
