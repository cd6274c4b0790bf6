import { AsyncLocalStorage } from 'node:async_hooks';
import pino from 'pino';

interface Subject {
  organization_id?: string;
  /** A request's `X-Request-Id`, an operation's id, or else a workflow's. */
  correlation_id?: string;
}

const subjects = new AsyncLocalStorage<Subject>();

/** JSON lines on standard error. Pass errors through describeFailure first: a raw one may quote a row. */
export const log = pino(
  { level: process.env.LOG_LEVEL ?? 'info', mixin: () => ({ ...subjects.getStore() }) },
  pino.destination({ dest: 2, sync: true }),
);

/** Adds these fields to every line that `work` logs. Those that a caller has already set stay. */
export function logAbout<T>(subject: Subject, work: () => T): T {
  return subjects.run({ ...subject, ...subjects.getStore() }, work);
}
