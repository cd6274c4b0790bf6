import { isFenceError } from '../db/cell/standing';
import type { Standing } from '../domain/fence';
import { BRIEFLY_READ_ONLY, isReadOnly, type Denial, refusalFor } from '../domain/refusal';
import { NOBODY, type StandingCache } from './cache';
import { currentOrganization, organizationIdOf, type OrganizationKey } from './context';
import type { Stance } from './surfaces/web';

export interface Verdict {
  refusal: Denial | null;
  readOnly: boolean;
}

export class RefusedError extends Error {
  override readonly name = 'RefusedError';

  constructor(readonly refusal: Denial) {
    super(refusal.message);
  }
}

/** Answers without a promise when the cache can. */
export function decide(cache: StandingCache, id: string, stance: () => Stance): Verdict | Promise<Verdict> {
  const cached = cache.peek(id);
  if (!cached) return cache.get(id).then((standing) => judge(standing, stance));
  const verdict = judge(cached, stance);
  if (verdict.refusal?.status !== 503) return verdict;
  // A move may have ended within the lease, and refusing on old news would lengthen its pause.
  return cache.get(id, 0).then((standing) => (standing ? judge(standing, stance) : verdict));
}

function judge(standing: Standing | null, stance: () => Stance): Verdict {
  // Whoever may write may do anything, so the usual request is never parsed for its stance.
  const refusal = refusalFor(standing, 'write') && refusalFor(standing, stance());
  return { refusal, readOnly: standing !== null && isReadOnly(standing) };
}

export async function check(
  cache: StandingCache,
  key: OrganizationKey,
  stance: Stance,
): Promise<Denial | null> {
  return (await decide(cache, organizationIdOf(key) ?? NOBODY, () => stance)).refusal;
}

export async function refusalOf(
  cache: StandingCache,
  id: string | undefined,
  error: unknown,
): Promise<Denial | null> {
  if (error instanceof RefusedError) return error.refusal;
  if (!isFenceError(error)) return null;
  // The cache has just been proved wrong, so ask the cell.
  const standing = await cache.get(id ?? NOBODY, 0);
  // A fence that has opened since, or was another organization's, is worth a retry too.
  return (standing && refusalFor(standing, 'write')) ?? BRIEFLY_READ_ONLY;
}

export async function sideEffect(cache: StandingCache, work: () => unknown, stance: Stance): Promise<void> {
  if (await check(cache, currentOrganization() ?? NOBODY, stance)) return;
  try {
    await work();
  } catch (error) {
    if (!isFenceError(error)) throw error;
  }
}
