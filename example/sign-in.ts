// Three ways in and one way out. Each finds out who is calling before the guard sees the request, so that a
// stranger learns nothing of a freeze, and is then `exempt`.
import { randomUUID, scrypt, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import type { Guard } from 'cellwright/guard';
import { json, type Request, type RequestHandler, type Response, Router, urlencoded } from 'express';
import { importSPKI, jwtVerify } from 'jose';
import type { Pool, PoolClient } from 'pg';
import { z } from 'zod';
import { fail, inTransaction, organizationOf, textSchema } from './scope';
import { authorize, isPrivate, requireHome, startSession } from './sessions';

type Newcomer = { name: string; password?: string; ssoSubject?: string };
type Caller = { id: string } | Newcomer;
type Identify = (pool: Pool, request: Request) => Promise<Caller | undefined>;

const nameSchema = textSchema.max(100);
const hashPassword = promisify<string, string, number, Buffer>(scrypt);

export function signInRoutes(pool: Pool, guard: Guard): Router {
  const exempt = guard.requests(organizationOf, 'exempt');

  function signIn(
    identify: Identify,
    refusal: object,
    answer: (response: Response, token: string) => void,
  ): RequestHandler[] {
    const authenticate: RequestHandler = async (request, response, next) => {
      response.locals.caller = await identify(pool, request);
      if (response.locals.caller) return next();
      await requireHome(guard, request);
      response.status(401).json(refusal);
    };
    const admit: RequestHandler = async (request, response) => {
      const caller = response.locals.caller as Caller;
      const id = organizationOf(request);
      // Signing in is exempt, but creating a user is a write to the user's home organization.
      if (!('id' in caller)) await guard.assertWritable(id);
      const token = await inTransaction(pool, async (client) =>
        startSession(client, 'id' in caller ? caller.id : await createUser(client, id, caller)),
      );
      answer(response.set('Cache-Control', 'no-store'), token);
    };
    return [authenticate, exempt, admit];
  }

  const created = (response: Response, token: string): void => void response.status(201).json({ token });
  const granted = (response: Response, token: string): void =>
    void response.json({ access_token: token, token_type: 'Bearer' });

  return Router({ mergeParams: true })
    .post('/session', json(), signIn(byPassword, { detail: 'Wrong name or password.' }, created))
    .post('/oauth/token', urlencoded(), signIn(byClientSecret, { error: 'invalid_client' }, granted))
    .post('/sso/callback', urlencoded(), signIn(byAssertion, { detail: 'Invalid assertion.' }, created))
    .delete('/session', authorize(pool, guard), exempt, async (_request, response) => {
      await pool.query('delete from sessions where token_hash = $1', [response.locals.session]);
      response.sendStatus(204);
    });
}

/** An unknown name signs up, unless the organization is private. */
async function byPassword(pool: Pool, request: Request): Promise<Caller | undefined> {
  const credentials = z.object({ name: nameSchema, password: textSchema }).parse(request.body);
  const user = await checkPassword(pool, request, credentials.name, credentials.password);
  if (user) return user.matches ? { id: user.id } : undefined;
  return (await isPrivate(pool, request)) ? undefined : credentials;
}

/** OAuth's client credentials grant, in which the client is a user such as a service account. */
async function byClientSecret(pool: Pool, request: Request): Promise<Caller | undefined> {
  const grant = z
    .object({ grant_type: z.literal('client_credentials'), client_id: nameSchema, client_secret: textSchema })
    .parse(request.body);
  const user = await checkPassword(pool, request, grant.client_id, grant.client_secret);
  return user?.matches ? { id: user.id } : undefined;
}

/** Single sign-on: the organization's identity provider posts a JWT that it has just signed for it. */
async function byAssertion(pool: Pool, request: Request): Promise<Caller | undefined> {
  const { assertion } = z.object({ assertion: textSchema }).parse(request.body);
  const id = organizationOf(request);
  const {
    rows: [provider],
  } = await pool.query<{ key: string | null }>(
    'select sso_public_key as key from organizations where id = $1',
    [id],
  );
  if (!provider?.key) return undefined;
  const rules = { audience: `organizations/${id}`, maxTokenAge: '2 minutes', clockTolerance: '10 seconds' };
  const verified = await jwtVerify(assertion, await importSPKI(provider.key, 'ES256'), rules).catch(() => {});
  if (!verified) return undefined;

  const { sub, name } = z.object({ sub: nameSchema, name: nameSchema }).parse(verified.payload);
  const { rows } = await pool.query<{ id: string }>(
    'select id from users where organization_id = $1 and sso_subject = $2',
    [id, sub],
  );
  return rows[0] ?? { name, ssoSubject: sub };
}

async function checkPassword(
  pool: Pool,
  request: Request,
  name: string,
  password: string,
): Promise<{ id: string; matches: boolean } | undefined> {
  const {
    rows: [user],
  } = await pool.query<{ id: string; salt: string; password_hash: Buffer | null }>(
    'select * from users where organization_id = $1 and name = $2',
    [organizationOf(request), name],
  );
  if (!user) return undefined;
  const hash = await hashPassword(password, user.salt, 32);
  return { id: user.id, matches: user.password_hash !== null && timingSafeEqual(user.password_hash, hash) };
}

async function createUser(client: PoolClient, organizationId: string, user: Newcomer): Promise<string> {
  const salt = randomUUID();
  const { rows } = await client.query<{ id: string }>(
    `insert into users (organization_id, name, salt, password_hash, sso_subject)
     select id, $2, $3, $4, $5 from organizations where id = $1 on conflict do nothing returning id`,
    [
      organizationId,
      user.name,
      salt,
      user.password && (await hashPassword(user.password, salt, 32)),
      user.ssoSubject,
    ],
  );
  return rows[0]?.id ?? fail(409, 'That name is not available.');
}
