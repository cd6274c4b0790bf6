import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../domain/errors';
import { hasCode, SQLSTATE, type Database, type Session } from '../postgres';

// Every write to a table queues behind DDL that is waiting for it, so wait briefly and often.
const LOCK_TIMEOUT_MS = 100;
const REST_MS = 400;
const ATTEMPTS = 60;

/** Runs DDL on a table or sequence that the application may be using. */
export async function alter<T>(cell: Database, what: string, work: (tx: Session) => Promise<T>): Promise<T> {
  const begin = `begin; set local search_path = pg_catalog; set local lock_timeout = ${LOCK_TIMEOUT_MS}`;
  for (let attempt = 1; attempt <= ATTEMPTS; attempt++) {
    try {
      return await cell.transaction(work, { begin });
    } catch (error) {
      if (!hasCode(error, SQLSTATE.lockNotAvailable, SQLSTATE.deadlock)) throw error;
      await sleep(REST_MS);
    }
  }
  throw new Refusal(
    'unavailable',
    `A long transaction keeps ${what} locked in ${cell.label}. Run this again once it ends; what is done is kept.`,
  );
}
