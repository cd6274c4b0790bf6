import { jwtVerify, SignJWT } from 'jose';
import { Refusal } from '../../../domain/errors';
import type { Level } from '../../../domain/registry/access';
import type { RegistryConfig } from '../../../domain/registry/config';

// An audience of its own keeps such a token from passing for a sign-in, even under a shared secret.
const PARTIES = { issuer: 'cellwright', audience: 'cellwright-registry' };

export interface Grant {
  userId: number;
  scopes: string[];
}

function keyOf({ tokenSecret }: RegistryConfig): Buffer {
  if (tokenSecret) return Buffer.from(tokenSecret);
  throw new Refusal('invalid_configuration', 'Token exchange is off; set registry.tokenSecret.');
}

export async function issueToken(
  config: RegistryConfig,
  { userId, scopes }: Grant,
  level: Level,
): Promise<{ token: string; expiresAt: string }> {
  const expiry = new Date(Date.now() + config.tokenLifetime);
  const claims = {
    iss: PARTIES.issuer,
    aud: PARTIES.audience,
    sub: String(userId),
    scopes,
    access_level: level,
  };
  const jwt = new SignJWT(claims)
    .setProtectedHeader({ alg: 'HS256' })
    .setIssuedAt()
    .setExpirationTime(expiry);
  return { token: await jwt.sign(keyOf(config)), expiresAt: expiry.toISOString() };
}

/** Nothing, if the token is expired or not ours. */
export function readToken(config: RegistryConfig, token: string): Promise<Grant | undefined> {
  return jwtVerify<Pick<Grant, 'scopes'>>(token, keyOf(config), PARTIES).then(
    ({ payload }) => ({ userId: Number(payload.sub), scopes: payload.scopes }),
    () => undefined,
  );
}
