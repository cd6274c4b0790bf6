import { createHash, randomUUID, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { type Guard, withOrganization } from 'cellwright/guard';
import { json, type Request, type RequestHandler, Router } from 'express';
import type { Pool } from 'pg';
import { z } from 'zod';
import { fail, inTransaction, organizationOf, textSchema } from './scope';

const credentialsSchema = z.object({ name: textSchema.max(100), password: textSchema });
const hashPassword = promisify<string, string, number, Buffer>(scrypt);
const hashToken = (token: string): Buffer => createHash('sha256').update(token).digest();

export function signInRoutes(pool: Pool, guard: Guard): Router {
  const routes = Router({ mergeParams: true });
  const exempt = guard.requests(organizationOf, 'exempt');

  const checkPassword: RequestHandler = async (request, response, next) => {
    const { name, password } = credentialsSchema.parse(request.body);
    const {
      rows: [user],
    } = await pool.query<{ id: string; salt: string; password_hash: Buffer }>(
      'select * from users where organization_id = $1 and name = $2',
      [organizationOf(request), name],
    );
    const admitted = user
      ? timingSafeEqual(user.password_hash, await hashPassword(password, user.salt, 32))
      : !(await isPrivate(pool, request));
    if (!admitted) fail(401, 'Wrong name or password.');
    response.locals.userId = user?.id;
    next();
  };

  routes.post('/session', json(), checkPassword, exempt, async (request, response) => {
    const known = response.locals.userId as string | undefined;
    // Signing in is exempt, but creating a user is a write to the user's home organization.
    if (!known) await guard.assertWritable(organizationOf(request));
    const token = randomUUID();
    await inTransaction(pool, async (client) => {
      const userId = known ?? (await createUser(client, request));
      await client.query('update users set last_sign_in_at = now() where id = $1', [userId]);
      await client.query('insert into sessions (token_hash, user_id) values ($1, $2)', [
        hashToken(token),
        userId,
      ]);
    });
    response.status(201).json({ token });
  });

  routes.delete('/session', authorize(pool, guard), exempt, async (_request, response) => {
    await pool.query('delete from sessions where token_hash = $1', [response.locals.session]);
    response.sendStatus(204);
  });

  return routes;
}

async function createUser(client: Pick<Pool, 'query'>, request: Request): Promise<string> {
  const { name, password } = credentialsSchema.parse(request.body);
  const salt = randomUUID();
  const { rows } = await client.query<{ id: string }>(
    `insert into users (organization_id, name, salt, password_hash)
     select id, $2, $3, $4 from organizations where id = $1 on conflict do nothing returning id`,
    [organizationOf(request), name, salt, await hashPassword(password, salt, 32)],
  );
  return rows[0]?.id ?? fail(401, 'Wrong name or password.');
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
      response.set('WWW-Authenticate', 'Basic realm="example"');
      fail(401, 'Sign in first.');
    }
    next();
  };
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

/** An organization that is not in this cell passes, for the guard to send its callers elsewhere. */
async function isPrivate(pool: Pool, request: Request): Promise<boolean> {
  const { rowCount } = await pool.query('select from organizations where id = $1 and private', [
    organizationOf(request),
  ]);
  return Boolean(rowCount);
}
