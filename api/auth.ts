import { createHash, timingSafeEqual } from 'node:crypto';
import type { Config } from '../domain/config';
import { Refusal } from '../domain/errors';
import type { Actor } from '../domain/lifecycle';

// Digests are of one length, so comparing them reveals nothing about the token's.
const digest = (text: string): Buffer => createHash('sha256').update(text).digest();

export function authenticate({ api }: Config, authorization: string | undefined): Actor {
  const token = /^Bearer +(\S+)$/i.exec(authorization ?? '')?.[1];
  if (token && timingSafeEqual(digest(token), digest(api.adminToken)))
    return { type: 'automation', name: 'admin' };
  throw new Refusal('unauthenticated', 'A valid bearer token is required.');
}
