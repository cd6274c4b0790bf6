/** The position of a state is the smallint stored for it, so a new state goes last. */
export const STATES = [
  'unconfirmed',
  'soft_deleted',
  'deletion_in_progress',
  'confirmed',
  'active',
  'read_only_initialization',
  'read_only',
] as const;
export type State = (typeof STATES)[number];

export const REASONS = ['migration', 'isolation', 'incident', 'billing', 'legal'] as const;
export type Reason = (typeof REASONS)[number];

export function stateNumber(state: State): number {
  return STATES.indexOf(state);
}

export function stateNamed(number: number): State {
  const state = STATES[number];
  if (!state) throw new RangeError(`State ${number} was written by a newer Cellwright; upgrade this one.`);
  return state;
}

export function isFrozen(state: State): boolean {
  return state === 'read_only_initialization' || state === 'read_only';
}

/** Whether a hold ends soon enough for a client to try again. */
export function isBrief(reason: Reason): boolean {
  return reason === 'migration' || reason === 'incident';
}

/** Whether holds for this reason are placed and lifted by operations, never by hand. */
export function isToolingReason(reason: Reason): boolean {
  return reason === 'migration' || reason === 'isolation';
}
