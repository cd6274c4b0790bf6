// The front door of the example: one address for every cell.
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import pino from 'pino';
import { z } from 'zod';
import { Holds } from './holds';
import { route } from './router';
import { Topology } from './topology';

const count = z.coerce.number().int().nonnegative();
const env = z
  .object({
    CELLWRIGHT_URL: z.url(),
    CELLWRIGHT_TOKEN: z.string(),
    HOST: z.string().default('127.0.0.1'),
    PORT: count.default(8080),
    HOLD_MS: count.default(0),
    HOLD_REQUESTS: count.default(1000),
    HOLD_BYTES: count.default(64 * 1024 * 1024),
  })
  .parse(process.env);

const logger = pino(process.stderr);
const topology = new Topology({ url: env.CELLWRIGHT_URL, token: env.CELLWRIGHT_TOKEN }, logger);
const holds = new Holds({ ms: env.HOLD_MS, requests: env.HOLD_REQUESTS, bytes: env.HOLD_BYTES });

async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const client = new AbortController();
  response.once('close', () => response.writableFinished || client.abort());
  try {
    const { status, headers, body } = await route(request, client.signal, { topology, holds, logger });
    await pipeline(body, response.writeHead(status, headers));
  } catch (err) {
    logger.warn({ err }, 'A request was cut short');
    response.destroy();
  }
}

const server = createServer((request, response) => {
  if (request.url !== '/healthz') return void serve(request, response);
  response.setHeader('content-type', 'application/json').end(JSON.stringify({ held: holds.held }));
});
server.listen(env.PORT, env.HOST, () => logger.info({ port: env.PORT }, 'Listening'));
process.once('SIGTERM', () => server.close());
