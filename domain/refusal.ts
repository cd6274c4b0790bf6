import { z } from 'zod';
import { type Standing, UNUSABLE } from './fence';
import { isBrief, isFrozen } from './states';

/** What a caller is told. It never names the reason for a hold, a cell or a move. */
export interface Denial {
  status: 403 | 503;
  code: 'organization_read_only' | 'organization_unavailable';
  message: string;
  /** Absent when waiting is unlikely to help. */
  retryAfterSeconds?: number;
}

/**
 * What a caller wants to do. A `job` is a write that was accepted earlier, and so may finish in a drain.
 * An `exempt` one, such as signing in, goes on through a freeze, and the fence limits what it may write.
 */
export const ACCESSES = ['read', 'write', 'job', 'exempt'] as const;
export type Access = (typeof ACCESSES)[number];

export const decisionSchema = z
  .object({
    allowed: z.boolean(),
    status: z.int().nullable(),
    code: z.string().nullable(),
    message: z.string().nullable(),
    retryAfterSeconds: z.int().nullable(),
    /** Whether to show the banner. */
    readOnly: z.boolean(),
  })
  .meta({ id: 'Decision' });
export type Decision = z.infer<typeof decisionSchema>;

export function isReadOnly({ state, maintenance = false }: Standing): boolean {
  return maintenance || isFrozen(state);
}

/** A tenant that was never adopted has no fence, and works as it always did. */
export const UNADOPTED: Standing = { state: 'active', reason: null, residence: 'home' };

export const BRIEFLY_READ_ONLY: Denial = {
  status: 503,
  code: 'organization_read_only',
  message: 'This organization is read-only for now. Try again shortly.',
  retryAfterSeconds: 60,
};

const READ_ONLY: Denial = {
  status: 403,
  code: 'organization_read_only',
  message: 'This organization is read-only.',
};

const BRIEFLY_UNAVAILABLE: Denial = {
  status: 503,
  code: 'organization_unavailable',
  message: 'This organization is unavailable for now. Try again shortly.',
  retryAfterSeconds: 1,
};

const UNAVAILABLE: Denial = {
  status: 403,
  code: 'organization_unavailable',
  message: 'This organization is unavailable.',
};

/** The one policy behind every surface. A null standing is one that could not be learnt. */
export function refusalFor(standing: Standing | null, access: Access): Denial | null {
  if (!standing) return access === 'read' ? null : BRIEFLY_UNAVAILABLE;
  const { state, reason, residence, maintenance } = standing;

  // A copy outside the home cell is incomplete or stale, so it serves no reads either.
  if (residence !== 'home') return BRIEFLY_UNAVAILABLE;
  if (access === 'read') return null;
  if (UNUSABLE.includes(state)) return UNAVAILABLE;

  const finishing = access === 'job' && state === 'read_only_initialization';
  if (isFrozen(state) && !finishing && (access !== 'exempt' || maintenance)) {
    return reason && !isBrief(reason) ? READ_ONLY : BRIEFLY_READ_ONLY;
  }
  // Maintenance shuts the front door to everyone, and lets accepted jobs finish.
  return maintenance && access !== 'job' ? BRIEFLY_READ_ONLY : null;
}
