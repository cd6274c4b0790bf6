import { randomUUID } from 'node:crypto';
import { SignJWT } from 'jose';
import type { Deployment } from './deployment';

/** Every deployment's `api.jwt`. */
export const jwt = { secret: 'a secret that only these tests use', issuer: 'tests', audience: 'cellwright' };

/** The headers of a request by this user. */
export async function signIn(
  userId: number | string,
  claims: object = {},
  key: Parameters<SignJWT['sign']>[0] = Buffer.from(jwt.secret),
  alg = 'HS256',
) {
  const exp = Math.floor(Date.now() / 1000) + 3600;
  const payload = { sub: String(userId), iss: jwt.issuer, aud: jwt.audience, exp, ...claims };
  return { authorization: `Bearer ${await new SignJWT(payload).setProtectedHeader({ alg }).sign(key)}` };
}

/** Creates a user in a home organization. Their `api` is the deployment's, with their token. */
export async function addUser(deployment: Deployment, home: string, { role = 'member', admin = false } = {}) {
  const username = randomUUID();
  const draft = { username, email: `${username}@example.com`, homeOrganizationId: home, admin };
  const id: number = (await deployment.post('/v1/users', draft)).id;
  if (role !== 'member') await deployment.api('PATCH', `/v1/organizations/${home}/users/${id}`, { role });
  const headers = await signIn(id);
  const api = (method: string, path: string, body?: unknown, more: Record<string, string> = {}) =>
    deployment.api(method, path, body, { ...headers, ...more });
  return { id, username, headers, api };
}
