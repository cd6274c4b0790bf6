import { LRUCache } from 'lru-cache';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import type { Config } from '../domain/config';
import { Refusal } from '../domain/errors';
import type { Caller } from './auth';

export class Throttled extends Refusal {
  readonly retryAfterSeconds: number;

  constructor(message: string, { msBeforeNext }: { msBeforeNext: number }) {
    super('rate_limited', message);
    this.retryAfterSeconds = Math.max(Math.ceil(msBeforeNext / 1000), 1);
  }
}

const GUESSING = 'Too many requests from this address had no valid token.';

/** Puts rate limits around authentication. Each process counts for itself, in memory. */
export function limited(
  authenticate: (header?: string) => Promise<Caller>,
  { perSecond, failuresPerMinute }: Config['api']['rateLimit'],
): (header?: string, address?: string) => Promise<Caller> {
  const requests = new RateLimiterMemory({ points: perSecond, duration: 1 });
  const failures = new RateLimiterMemory({ points: failuresPerMinute, duration: 60 });
  // Callers behind one proxy share an address, and a stranger there must not lock out those already at work.
  const familiar = new LRUCache<string, true>({ max: 10_000 });

  /** An address over its limit learns nothing from a right guess. */
  async function requireNoGuess(name: string, address: string): Promise<void> {
    if (familiar.get(`${address} ${name}`)) return;
    const count = await failures.get(address);
    if (count && count.consumedPoints >= failuresPerMinute) throw new Throttled(GUESSING, count);
    familiar.set(`${address} ${name}`, true);
  }

  return async (header, address = '') => {
    const caller = await authenticate(header).catch(async (error: unknown) => {
      if (!(error instanceof Refusal && error.code === 'unauthenticated')) throw error;
      const count = await failures.penalty(address);
      throw count.consumedPoints > failuresPerMinute ? new Throttled(GUESSING, count) : error;
    });
    const { name, userId } = caller.actor;
    if (userId === undefined) await requireNoGuess(name, address); // A signed token cannot be guessed.
    const count = await requests.penalty(name);
    if (count.consumedPoints > perSecond)
      throw new Throttled(`More than ${perSecond} requests a second.`, count);
    return caller;
  };
}
