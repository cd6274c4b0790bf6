import { decide, type Facts } from '../../domain/people/access';
import { whyNotJoin, type Candidate } from '../../domain/people/joining';

const member: Facts = {
  organizationState: 'active',
  isPublic: false,
  user: { state: 'active', admin: false },
  row: { role: 'member', state: 'active' },
  personalTo: null,
  best: null,
  abilities: [],
  isMemberBelow: false,
};
const best = { level: 30, through: 1, isShared: false };
const owner = { role: 'owner', state: 'active' };

test.each<[object, string, boolean, string]>([
  [{}, 'see', false, 'no_role'],
  [{ best }, 'write', true, 'membership'],
  [{ best }, 'maintain', false, 'role_too_low'],
  [{ best, abilities: ['maintain'] }, 'maintain', true, 'custom_role'],
  [{ best, row: null }, 'read', false, 'not_a_member'],
  [{ best, row: { role: 'member', state: 'removing' }, isPublic: true }, 'write', false, 'not_a_member'],
  [{ row: { role: 'member', state: 'banned' }, isPublic: true }, 'read', false, 'banned'],
  [{ row: null, isPublic: true }, 'comment', true, 'public'],
  [{ isMemberBelow: true }, 'see', true, 'member_below'],
  [{ isMemberBelow: true }, 'read', false, 'no_role'],
  [{ row: owner }, 'administer', true, 'organization_owner'],
  [{ row: owner, personalTo: 8 }, 'see', false, 'no_role'],
  [{ personalTo: 7 }, 'administer', true, 'personal_namespace'],
  [{ best, organizationState: 'soft_deleted' }, 'read', false, 'not_found'],
  [{ row: null, user: { state: 'active', admin: true } }, 'administer', true, 'admin'],
  [{ user: { state: 'blocked', admin: true } }, 'see', false, 'user_inactive'],
  [{ user: null, isPublic: true }, 'see', false, 'user_inactive'],
])('with %j, %s is %p as %s', (facts, action, allowed, reason) => {
  const check = { userId: 7, resourceId: 1, action: action as 'see' };
  expect(decide(check, { ...member, ...facts })).toMatchObject({ allowed, reason });
});

test.each<[Partial<Candidate>, boolean]>([
  [{}, true],
  [{ isAcrossBoundary: true }, false],
  [{ isAcrossBoundary: true, row: 'active' }, true],
  [{ kind: 'service_account' }, false],
  [{ state: 'blocked' }, false],
  [{ row: 'banned' }, false],
  [{ row: 'removing' }, false],
])('whether a user with %j may join is %p', (facts, may) => {
  const candidate: Candidate = {
    id: 1,
    kind: 'human',
    state: 'active',
    row: null,
    isAcrossBoundary: false,
    delegation: true,
  };
  expect(!whyNotJoin({ ...candidate, ...facts })).toBe(may);
});
