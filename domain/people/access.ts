import { z } from 'zod';
import type { State } from '../states';
import { maySee, type MemberState, type Role, type User } from './user';
import { ACTIONS, allows, RESOURCE_ROLES, roleAt, type Action } from './roles';

export const MAX_CHECKS = 100;

export const checkSchema = z.strictObject({
  /** Null for someone who has not signed in. */
  userId: z.int().min(1).nullable(),
  /** Without it, the question is about the organization itself. */
  resourceId: z.int().min(1).optional(),
  action: z.enum(ACTIONS),
});
export type Check = z.infer<typeof checkSchema>;

const GRANTS = [
  'admin',
  'personal_namespace',
  'organization_owner',
  'organization_member',
  'membership',
  'share',
  'custom_role',
  'member_below',
  'public',
] as const;
const DENIALS = ['not_found', 'user_inactive', 'banned', 'not_a_member', 'role_too_low', 'no_role'] as const;

export const verdictSchema = z
  .object({
    allowed: z.boolean(),
    reason: z.enum([...GRANTS, ...DENIALS]),
    role: z.enum(RESOURCE_ROLES).optional(),
    /** The group or project whose membership gives that role. */
    through: z.int().optional(),
  })
  .meta({ id: 'Verdict' });
export type Verdict = z.infer<typeof verdictSchema>;

/** All that bears on one user in one place. */
export interface Facts {
  organizationState: State;
  isPublic: boolean;
  /** Null if there is no such user. */
  user: Pick<User, 'state' | 'admin'> | null;
  row: { role: Role; state: MemberState } | null;
  /** Whose personal namespace the place is, or lies in. */
  personalTo: number | null;
  /** The highest role that reaches the place. */
  best: { level: number; through: number; isShared: boolean } | null;
  abilities: Action[];
  isMemberBelow: boolean;
}

const allow = (reason: (typeof GRANTS)[number]): Verdict => ({ allowed: true, reason });
const deny = (reason: (typeof DENIALS)[number]): Verdict => ({ allowed: false, reason });

/** `facts` is absent where the organization has no such place. */
export function decide(check: Check, facts?: Facts): Verdict {
  if (!facts) return deny('not_found');
  const { user, row, organizationState, isPublic } = facts;
  if (check.userId !== null && user?.state !== 'active') return deny('user_inactive');
  if (user?.admin) return allow('admin');
  if (row?.state === 'banned') return deny('banned');

  const role = row?.state === 'active' ? row.role : undefined;
  if (!maySee(role ?? 'member', organizationState)) return deny('not_found');
  const verdict = role ? asMember(check, role, facts) : deny('not_a_member');
  return !verdict.allowed && isPublic && isOpenToAll(check) ? allow('public') : verdict;
}

function asMember({ userId, resourceId, action }: Check, role: Role, facts: Facts): Verdict {
  const { personalTo, best, abilities, isMemberBelow } = facts;
  if (personalTo === userId) return allow('personal_namespace');
  if (role === 'owner' && personalTo === null) return allow('organization_owner');
  if (resourceId === undefined)
    return action === 'see' || action === 'read' ? allow('organization_member') : deny('role_too_low');
  if (!best) return isMemberBelow && action === 'see' ? allow('member_below') : deny('no_role');

  const held = { role: roleAt(best.level), through: best.through };
  if (allows(best.level, action)) return { ...allow(best.isShared ? 'share' : 'membership'), ...held };
  return abilities.includes(action) ? allow('custom_role') : { ...deny('role_too_low'), ...held };
}

function isOpenToAll({ userId, resourceId, action }: Check): boolean {
  if (resourceId === undefined) return action === 'see';
  return action === 'see' || action === 'read' || (action === 'comment' && userId !== null);
}
