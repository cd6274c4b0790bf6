import pino from 'pino';

/** JSON lines on standard error. Pass errors through describeFailure first: a raw one may quote a row. */
export const log = pino(
  { level: process.env.LOG_LEVEL ?? 'info' },
  pino.destination({ dest: 2, sync: true }),
);
