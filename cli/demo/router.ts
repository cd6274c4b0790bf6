import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { choosePort, HOST } from '../stack/directory';
import { type Server, startServer } from '../stack/server';
import { EXAMPLE, expectOk } from './application';

/** Runs the example's router. `limits` are its HOLD_ variables. */
export async function startRouter(
  directory: string,
  api: { apiUrl: string; token: string },
  limits: Record<string, string>,
): Promise<Server & { url: string }> {
  mkdirSync(directory, { recursive: true });
  const port = await choosePort(join(directory, 'port'));
  const url = `http://${HOST}:${port}`;
  const server = await startServer({
    name: "The example's router",
    directory,
    command: [process.execPath, join(EXAMPLE, 'router/main.js')],
    env: { CELLWRIGHT_URL: api.apiUrl, CELLWRIGHT_TOKEN: api.token, PORT: String(port), ...limits },
    stopSignal: 'TERM',
    probe: () => expectOk(`${url}/healthz`),
  });
  return { ...server, url };
}
