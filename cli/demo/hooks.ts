import { randomBytes } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Endpoint } from '../../domain/hooks';
import { choosePort, HOST } from '../stack/directory';
import { type Server, startServer } from '../stack/server';
import { EXAMPLE, expectOk } from './application';

/** Runs the receiver that moves the example's repositories. `repositories` has each cell's directory. */
export async function startHooks(
  directory: string,
  repositories: Record<string, string>,
): Promise<Server & Endpoint> {
  mkdirSync(directory, { recursive: true });
  const port = await choosePort(join(directory, 'port'));
  const url = `http://${HOST}:${port}`;
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const server = await startServer({
    name: "The example's hooks",
    directory,
    command: [process.execPath, join(EXAMPLE, 'hooks.js')],
    env: { HOOK_SECRET: secret, REPOSITORIES_DIRS: JSON.stringify(repositories), PORT: String(port) },
    stopSignal: 'TERM',
    probe: () => expectOk(`${url}/healthz`),
  });
  return { ...server, url, secret };
}
