import { Refusal } from '../errors';
import type { MemberState, User } from './user';

/** A user, as seen from an organization that they might join. */
export interface Candidate extends Pick<User, 'id' | 'username' | 'kind' | 'state'> {
  row: MemberState | null;
  /** Whether their home is another organization, and one of the two admits no links. */
  isAcrossBoundary: boolean;
  delegation: boolean;
}

export function isFindable({ row, kind, state, isAcrossBoundary }: Candidate): boolean {
  return row !== null || (kind === 'human' && state === 'active' && !isAcrossBoundary);
}

export function whyNotJoin(candidate: Candidate): Refusal | undefined {
  const { id, row, kind, state } = candidate;
  const refusal = (why: string): Refusal => new Refusal('cannot_join', `User ${id} ${why}`);
  if (row === 'banned') return refusal('is banned from this organization; an owner can lift that.');
  if (row === 'removing') return refusal('is still being removed from this organization.');
  if (state !== 'active') return refusal(`is ${state}.`);
  if (isFindable(candidate)) return undefined;
  return kind === 'human'
    ? refusal(
        'has another home, and one of the two organizations is isolated or being erased; an admin can re-home them.',
      )
    : refusal('is a bot of another organization.');
}
