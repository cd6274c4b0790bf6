import { once } from 'node:events';
import { STRONG_TOKEN_LENGTH } from '../domain/config';
import { Refusal } from '../domain/errors';
import { log } from '../services/log';
import type { Platform, Running } from '../services/platform';
import { createApp } from './app';
import { Workflows } from './workflows';

export async function startApi(platform: Platform): Promise<Running> {
  const { host, port } = platform.config.api.listen;
  const workflows = new Workflows(platform.config.temporal);
  if (platform.config.api.adminToken.length < STRONG_TOKEN_LENGTH)
    log.warn(`api.adminToken is easy to guess; use at least ${STRONG_TOKEN_LENGTH} random characters.`);
  await workflows.registerSearchAttributes();
  const server = createApp(platform, workflows).listen(port, host);
  await once(server, 'listening').catch((error: NodeJS.ErrnoException) => {
    throw new Refusal(
      'invalid_configuration',
      `Cannot listen on ${host}:${port} (${error.code}); change api.listen.`,
    );
  });
  return {
    stopped: once(server, 'close').then(() => workflows.close()),
    stop() {
      // Closing ends only idle connections, and a client that polls would keep its own for good.
      server.prependListener('request', (_, response) => response.setHeader('Connection', 'close'));
      server.close();
    },
  };
}
