import { once } from 'node:events';
import type { Express } from 'express';
import { STRONG_TOKEN_LENGTH, type Config } from '../domain/config';
import { Refusal } from '../domain/errors';
import { log } from '../services/log';
import type { Platform, Running } from '../services/platform';
import { createApp } from './app';
import type { Workflows } from './workflows';

export async function startApi(platform: Platform, workflows: Workflows): Promise<Running> {
  const { api } = platform.config;
  if (api.adminToken.length < STRONG_TOKEN_LENGTH)
    log.warn(`api.adminToken is easy to guess; use at least ${STRONG_TOKEN_LENGTH} random characters.`);
  await workflows.registerSearchAttributes();
  return listen(createApp(platform, workflows), api.listen, 'api.listen');
}

export async function listen(
  app: Express,
  { host, port }: Config['api']['listen'],
  key: string,
): Promise<Running> {
  const server = app.listen(port, host);
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new Refusal(
      'invalid_configuration',
      `Cannot listen on ${host}:${port} (${error.code}); change ${key}.`,
    );
  });
  return {
    stopped: once(server, 'close'),
    stop() {
      // Closing ends only idle connections, and a client that polls would keep its own for good.
      server.prependListener('request', (_, response) => response.setHeader('Connection', 'close'));
      server.close();
    },
  };
}
