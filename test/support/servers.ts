import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type QueryResultRow } from 'pg';
import type { Stack } from '../../cli/stack';

// Shorter than jest's timeout, which could not say what the test was waiting for.
const PATIENCE_MS = 40_000;

/** The servers that every test file of this run shares. */
export const servers: Omit<Stack, 'stop'> = JSON.parse(process.env.CELLWRIGHT_TEST_SERVERS!);

/** Creates an empty database and returns the superuser's URL for it. */
export async function createDatabase(
  cluster: keyof Stack['postgres'],
  { postgres } = servers,
): Promise<string> {
  const name = `test_${randomBytes(8).toString('hex')}`;
  await query(postgres[cluster], `CREATE DATABASE ${name}`);
  return new URL(name, postgres[cluster]).href;
}

/** Runs SQL on a connection of its own and returns the rows of the last statement. */
export async function query<Row extends QueryResultRow = QueryResultRow>(
  url: string,
  sql: string,
  params?: unknown[],
): Promise<Row[]> {
  const client = new Client(url);
  await client.connect();
  try {
    const results = await client.query<Row>(sql, params);
    return [results].flat().at(-1)!.rows;
  } finally {
    await client.end();
  }
}

type Falsy = false | 0 | '' | null | undefined;

/** Polls until the condition gives a truthy value, and returns that. An error from it ends the wait. */
export async function until<T>(
  condition: () => T | Falsy | Promise<T | Falsy>,
  what = condition.toString(),
  patienceMs = PATIENCE_MS,
): Promise<T> {
  // Made here, where the stack still names the caller.
  const timeout = new Error(`Waited ${patienceMs / 1000} s in vain for: ${what}`);
  const deadline = Date.now() + patienceMs;
  while (Date.now() < deadline) {
    const value = await condition();
    if (value) return value;
    await sleep(20);
  }
  throw timeout;
}
