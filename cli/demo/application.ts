import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from 'pg';
import { choosePort, HOST } from '../stack/directory';
import { type Server, startServer } from '../stack/server';

export const EXAMPLE = join(__dirname, '../../example');

export interface Seed {
  name: string;
  /** Each brings three notes with it. */
  issues: number;
}

export async function withClient<T>(url: string, work: (client: Client) => Promise<T>): Promise<T> {
  const client = new Client(url);
  await client.connect();
  try {
    return await work(client);
  } finally {
    await client.end();
  }
}

/** Creates the example's tables and organizations, unless an earlier run has. Ids count from 1, in order. */
export function createSchema(url: string, seeds: Seed[]): Promise<void> {
  return withClient(url, async (client) => {
    const { rowCount } = await client.query(`select where to_regclass('public.organizations') is not null`);
    if (rowCount) return;
    await client.query('begin');
    await client.query(readFileSync(join(EXAMPLE, 'schema.sql'), 'utf8'));
    const seed = readFileSync(join(EXAMPLE, 'seed.sql'), 'utf8');
    for (const { name, issues } of seeds) await client.query(seed, [name, issues]);
    await client.query('commit; analyze');
  });
}

export async function enqueueMigrations(url: string): Promise<void> {
  await withClient(url, (client) => client.query(readFileSync(join(EXAMPLE, 'post-deploy.sql'), 'utf8')));
}

export async function expectOk(url: string): Promise<void> {
  const response = await fetch(url, { signal: AbortSignal.timeout(5000) });
  const body = await response.text();
  if (!response.ok) throw new Error(`${url} answered ${response.status}: ${body}`);
}

export type Listening = Server & { url: string };

/** Runs one of the example's programs on a port of its own. */
export async function startProgram(
  name: string,
  main: string,
  directory: string,
  env: Record<string, string>,
): Promise<Listening> {
  mkdirSync(directory, { recursive: true });
  const port = await choosePort(join(directory, 'port'));
  const url = `http://${HOST}:${port}`;
  const server = await startServer({
    name,
    directory,
    command: [process.execPath, join(EXAMPLE, main)],
    env: { PORT: String(port), ...env },
    stopSignal: 'TERM',
    probe: () => expectOk(`${url}/healthz`),
  });
  return { ...server, url };
}

/** Runs the example for one cell. */
export function startApplication(
  directory: string,
  cell: { database: string; redis: string },
): Promise<Listening> {
  return startProgram('The example application', 'main.js', directory, {
    DATABASE_URL: cell.database,
    REDIS_URL: cell.redis,
    REPOSITORIES_DIR: join(directory, 'repositories'),
  });
}
