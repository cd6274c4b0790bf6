import { EVENTS, metadataSchema, SYSTEM, transition } from '../../domain/lifecycle';
import { STATES } from '../../domain/states';

const NOW = '2026-01-02T03:04:05.000Z';
const actor = { type: 'user', name: 'owner', userId: 7 } as const;
const inState = (state) => ({ id: '1', state, metadata: {}, softDeletedAt: null });
const fire = (organization, event, more = {}) =>
  transition(organization, { event, actor, reason: 'legal', ...more }, NOW);

// By the stored numbers, so that reordering the states fails too.
const LEGAL = {
  confirm: [0, 3],
  activate: [3, 4],
  soft_delete: [4, 1],
  restore: [1, 4],
  hard_delete: [1, 2],
  start_read_only: [4, 5],
  confirm_read_only: [5, 6],
  cancel_read_only: [5, 4],
  exit_read_only: [6, 4],
};

test.each(Object.keys(EVENTS))('%s applies to one state and is refused in every other', (event) => {
  const [from, to] = LEGAL[event];
  expect(fire(inState(STATES[from]), event).state).toBe(STATES[to]);
  for (const state of STATES.toSpliced(from, 1))
    expect(() => fire(inState(state), event)).toThrow(`it is ${state}, not`);
});

test.each([
  ['confirm', { actor: SYSTEM }, 'no acting user'],
  ['restore', { actor: SYSTEM }, 'no acting user'],
  ['soft_delete', { isDefault: true }, 'default organization'],
  ['soft_delete', { contents: ['projects'] }, 'still has projects'],
  ['hard_delete', { contents: ['projects'] }, 'still has projects'],
  ['start_read_only', { reason: undefined }, 'no reason'],
  ['start_read_only', { isDefault: true }, 'default organization'],
  ['confirm_read_only', { isDefault: true }, 'default organization'],
])('%s is refused with %j', (event, trigger, cause) => {
  expect(() => fire(inState(STATES[LEGAL[event][0]]), event, trigger)).toThrow(cause);
});

test('deleting and restoring record who and when', () => {
  const deleted = fire(inState('active'), 'soft_delete');
  expect(deleted).toMatchObject({
    softDeletedAt: NOW,
    metadata: { soft_deleted_by_user_id: 7, last_updated_at: NOW },
  });
  expect(fire(deleted, 'restore')).toMatchObject({
    softDeletedAt: null,
    metadata: { restored_at: NOW, restored_by_user_id: 7 },
  });
});

test('the reason is kept for as long as read-only mode lasts', () => {
  const draining = fire(inState('active'), 'start_read_only');
  const frozen = fire(draining, 'confirm_read_only', { reason: 'billing' });
  expect(frozen.metadata.read_only_reason).toBe('legal');
  expect(fire(frozen, 'exit_read_only').metadata).not.toHaveProperty('read_only_reason');
  expect(fire(draining, 'cancel_read_only').metadata).not.toHaveProperty('read_only_reason');
});

test.each([
  { note: 'x' },
  { confirmed_at: 'today' },
  { confirmed_by_user_id: null },
  { read_only_reason: 'whim' },
])('metadata cannot hold %j', (metadata) => expect(metadataSchema.safeParse(metadata).success).toBe(false));
