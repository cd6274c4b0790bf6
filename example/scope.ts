// What every surface needs to stay inside one organization.
import { currentOrganization } from 'cellwright/guard';
import type { Request } from 'express';
import type { Pool, PoolClient } from 'pg';
import { z } from 'zod';

/** One spelling per id: PostgreSQL would take `007` for 7, and the guard would not. */
export const idSchema = z.string().regex(/^[1-9]\d{0,17}$/, 'expected an id');
export const textSchema = z.string().regex(/^[^\0]+$/, 'expected text');

/** The id in the URL is safe to go by only because every query is limited to that organization. */
export function organizationOf(request: Request): string {
  return idSchema.parse(request.params.organizationId);
}

/** The project that the URL names, if it is the current organization's. */
export async function projectOf(pool: Pool, request: Request): Promise<string> {
  const id = idSchema.parse(request.params.projectId);
  const { rowCount } = await pool.query('select from projects where organization_id = $1 and id = $2', [
    currentOrganization(),
    id,
  ]);
  return rowCount ? id : fail(404, 'Not found.');
}

export function fail(status: number, message: string): never {
  throw Object.assign(new Error(message), { status });
}

/** A request that the fence stops halfway must leave nothing behind, since its client will send it again. */
export async function inTransaction<T>(pool: Pool, work: (client: PoolClient) => Promise<T>): Promise<T> {
  const client = await pool.connect();
  // A lost connection fails the next query; unheard, it would also end the process.
  const ignore = (): void => {};
  client.on('error', ignore);
  try {
    await client.query('begin');
    const result = await work(client);
    await client.query('commit');
    return result;
  } catch (error) {
    await client.query('rollback').catch(ignore);
    throw error;
  } finally {
    client.off('error', ignore).release();
  }
}
