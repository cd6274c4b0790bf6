import { createHash, randomUUID } from 'node:crypto';
import { type Guard, RefusedError, withOrganization } from 'cellwright/guard';
import type { Request, RequestHandler } from 'express';
import type { Pool, PoolClient } from 'pg';
import { fail, organizationOf } from './scope';

const hashToken = (token: string): Buffer => createHash('sha256').update(token).digest();

/** Returns the token. These two writes are what `signIn` declares in tenancy.yml. */
export async function startSession(client: PoolClient, userId: string): Promise<string> {
  const token = randomUUID();
  await client.query('update users set last_sign_in_at = now() where id = $1', [userId]);
  await client.query('insert into sessions (token_hash, user_id) values ($1, $2)', [
    hashToken(token),
    userId,
  ]);
  return token;
}

/** Admits an organization's users, and anyone else unless it is private. No token gets past the guard. */
export function authorize(pool: Pool, guard: Guard): RequestHandler {
  return async (request, response, next) => {
    const session = await sessionOf(pool, request);
    if (session) {
      response.locals.session = session;
      const touch = (): Promise<unknown> =>
        pool.query('update sessions set last_used_at = now() where token_hash = $1', [session]);
      await withOrganization(organizationOf(request), () => guard.sideEffect(touch, 'exempt'));
    } else if (await isPrivate(pool, request)) {
      await requireHome(guard, request);
      response.set('WWW-Authenticate', 'Basic realm="example"');
      fail(401, 'Sign in first.');
    }
    next();
  };
}

/**
 * Call it before turning a caller away. A cell that the organization has left knows nothing of its newer users
 * and sessions, and must send their requests on.
 */
export async function requireHome(guard: Guard, request: Request): Promise<void> {
  const refusal = await guard.check(organizationOf(request), 'read');
  if (refusal) throw new RefusedError(refusal);
}

/** The token comes as a bearer token or, from Git and browsers, as the password. */
async function sessionOf(pool: Pool, request: Request): Promise<Buffer | undefined> {
  const [scheme, value] = request.get('authorization')?.split(' ') ?? [];
  if (!value) return undefined;
  const hash = hashToken(
    scheme === 'Basic'
      ? Buffer.from(value, 'base64')
          .toString()
          .replace(/^[^:]*:/, '')
      : value,
  );
  const { rowCount } = await pool.query(
    'select from sessions join users on users.id = user_id where organization_id = $1 and token_hash = $2',
    [organizationOf(request), hash],
  );
  return rowCount ? hash : undefined;
}

export async function isPrivate(pool: Pool, request: Request): Promise<boolean> {
  const { rowCount } = await pool.query('select from organizations where id = $1 and private', [
    organizationOf(request),
  ]);
  return Boolean(rowCount);
}
