import { isBrief, type Reason, type State } from './states';

/**
 * How long a guard may trust what it read, counted from when it sent the query. A drain waits this long
 * before its first reading, so every millisecond here is a millisecond of a move's pause.
 */
export const GUARD_LEASE_MS = 50;

/** What a cell is to an organization: its home, the target of a move under way, or neither. */
export type Residence = 'home' | 'incoming' | 'away';

/**
 * What the trigger does with a write. `capturing` logs its key, `held` refuses it, and `sealed` refuses
 * it whoever asks. With no gate it passes.
 */
export type Gate = 'capturing' | 'held' | 'sealed';

/** What a guard needs to know of an organization in its own cell. */
export interface Standing {
  state: State;
  /** Of several holds, an open-ended one, since that decides the refusal. */
  reason: Reason | null;
  residence: Residence;
  /** The whole cell is in instance maintenance. */
  maintenance?: boolean;
}

export interface Fence extends Standing {
  organizationId: string;
  /** A cell ignores a fence older than the one it has, which makes a late writer harmless. */
  revision: number;
  /** The epoch of the last move to involve this cell. */
  epoch: number;
  gates: Gate[];
}

/** Everything the control database knows that bears on one organization's fence in one cell. */
export interface Placement {
  organizationId: string;
  revision: number;
  state: State;
  home: string;
  reasons: Reason[];
  /** A drain has finished, and state 6 will be recorded once the cell refuses writes. */
  closing: boolean;
  lastMove: { epoch: number; from: string; to: string; undecided: boolean; sealed: boolean } | null;
}

/** The fence is a function of the control database, so writing it again is always safe. */
export function fenceFor(cell: string, placement: Placement): Fence {
  const { organizationId, revision, state, reasons, lastMove } = placement;
  const reason = reasons.find((held) => !isBrief(held)) ?? reasons[0] ?? null;
  const known = { organizationId, revision, state, reason, epoch: lastMove?.epoch ?? 0 };
  const move = lastMove?.undecided ? lastMove : null;

  if (cell !== placement.home) {
    return { ...known, residence: move?.to === cell ? 'incoming' : 'away', gates: ['sealed'] };
  }
  const gates: Gate[] = [];
  if (move) gates.push('capturing');
  if (state === 'read_only' || placement.closing) gates.push('held');
  if (move?.sealed || UNUSABLE.includes(state)) gates.push('sealed');
  return { ...known, residence: 'home', gates };
}

export const UNUSABLE: State[] = ['unconfirmed', 'soft_deleted', 'deletion_in_progress'];
