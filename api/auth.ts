import { createHash, createPublicKey, timingSafeEqual, type KeyObject } from 'node:crypto';
import { createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { findUser } from '../db/control/people/users';
import type { JwtConfig } from '../domain/config';
import { Refusal } from '../domain/errors';
import type { Actor } from '../domain/lifecycle';
import { idSchema } from '../domain/people/user';
import type { Platform } from '../services/platform';

export interface Caller {
  /** A user's has their `userId`. */
  actor: Actor;
  isAdmin: boolean;
  /** Sees what an admin sees, and may change nothing. */
  isReader?: boolean;
}

// Digests are of one length, so comparing them reveals nothing about the token's.
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Returns a function that tells who sent an Authorization header. */
export function authenticator({ config: { api }, control }: Platform): (header?: string) => Promise<Caller> {
  const subjectOf = api.jwt && verifier(api.jwt);
  const known = [{ name: 'admin', token: api.adminToken, role: 'admin' }, ...api.tokens].map(
    ({ token, ...holder }) => ({ ...holder, digest: digest(token) }),
  );
  return async (header = '') => {
    const token = /^Bearer +(\S+)$/i.exec(header)?.[1];
    const given = digest(token ?? '');
    const holder = known.find((candidate) => timingSafeEqual(given, candidate.digest));
    if (holder)
      return {
        actor: { type: 'automation', name: holder.name },
        isAdmin: true,
        isReader: holder.role === 'reader',
      };

    const userId = idSchema.safeParse(token && (await subjectOf?.(token))).data;
    const user = userId && (await findUser(control, userId));
    if (!user || user.state !== 'active')
      throw new Refusal('unauthenticated', 'A valid bearer token is required.');
    // No name or address: an actor is kept for good, in the audit trail and in workflow history.
    return { actor: { type: 'user', name: `user ${user.id}`, userId: user.id }, isAdmin: user.admin };
  };
}

/** Returns a function that gives the subject of a valid token, and nothing for any other. */
function verifier(jwt: JwtConfig): (token: string) => Promise<string | undefined> {
  const key = jwt.jwksUrl ? remoteKeys(jwt.jwksUrl) : localKey(jwt);
  const options = { issuer: jwt.issuer, audience: jwt.audience, requiredClaims: ['exp'], clockTolerance: 5 };
  return async (token) => {
    try {
      return (await jwtVerify(token, key, options)).payload.sub;
    } catch (error) {
      if (error instanceof Refusal) throw error;
      return undefined;
    }
  };
}

function localKey({ secret, publicKey }: JwtConfig): JWTVerifyGetKey {
  const key = publicKey ? parsePublicKey(publicKey) : Buffer.from(secret!);
  return () => key;
}

function parsePublicKey(pem: string): KeyObject {
  try {
    return createPublicKey(pem);
  } catch {
    throw new Refusal('invalid_configuration', 'api.jwt.publicKey is not a public key in PEM form.');
  }
}

/** Keys that cannot be fetched are an outage. A 401 would sign every user out. */
function remoteKeys(url: string): JWTVerifyGetKey {
  const keys = createRemoteJWKSet(new URL(url), { timeoutDuration: 3000 });
  const tokenErrors = [errors.JWKSNoMatchingKey, errors.JWKSMultipleMatchingKeys, errors.JOSENotSupported];
  return (header, token) =>
    keys(header, token).catch((error: unknown) => {
      if (tokenErrors.some((type) => error instanceof type)) throw error;
      throw new Refusal('unavailable', 'Cannot fetch the keys at api.jwt.jwksUrl.', { cause: error });
    });
}
