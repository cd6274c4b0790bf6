import { z } from 'zod';
import { RESOURCE_ROLES } from './roles';

/** What the procedures ask about a member of the organization. */
export type Fact =
  | 'active'
  | 'human'
  /** A human, a project bot or a service account. */
  | 'licensable'
  /** Has a membership of a group or project in the scope, be it only invited or requested. */
  | 'listed'
  /** Has one that is active. */
  | 'joined'
  | 'aboveMinimalAccess'
  | 'aboveGuest'
  | 'ultimate';

export interface Rule {
  step: string;
  when: Partial<Record<Fact, boolean>>;
  billable: boolean;
}

/** The first rule whose facts all hold decides. */
export const PROCEDURES = {
  /** For a top-level group. */
  subscription: [
    { step: 'inactive', when: { active: false }, billable: false },
    { step: 'no_membership', when: { listed: false }, billable: false },
    { step: 'bot', when: { human: false }, billable: false },
    { step: 'pending', when: { joined: false }, billable: false },
    { step: 'minimal_access', when: { aboveMinimalAccess: false }, billable: false },
    { step: 'guest_on_ultimate', when: { aboveGuest: false, ultimate: true }, billable: false },
    { step: 'member', when: {}, billable: true },
  ],
  /** For a self-managed instance, whose licence the organization holds. */
  licence: [
    { step: 'inactive', when: { active: false }, billable: false },
    { step: 'internal_user', when: { licensable: false }, billable: false },
    { step: 'no_membership_on_ultimate', when: { joined: false, ultimate: true }, billable: false },
    { step: 'no_membership', when: { joined: false }, billable: true },
    { step: 'guest_on_ultimate', when: { aboveGuest: false, ultimate: true }, billable: false },
    { step: 'guest', when: { aboveGuest: false }, billable: true },
    { step: 'member', when: {}, billable: true },
  ],
} satisfies Record<string, Rule[]>;

export interface BillingScope {
  organizationId: string;
  /** A top-level group. Without one, the scope is the organization's licence. */
  groupId?: number;
}

export function procedureOf({ groupId }: BillingScope): keyof typeof PROCEDURES {
  return groupId === undefined ? 'licence' : 'subscription';
}

/** Comes before either procedure. An id that is nobody's gets it too, which tells nothing of other organizations. */
export const OUTSIDER = { billable: false, step: 'not_in_organization' };

const STEPS = new Set([OUTSIDER, ...Object.values(PROCEDURES).flat()].map(({ step }) => step));

export const verdictSchema = z
  .object({ userId: z.int(), billable: z.boolean(), step: z.enum([...STEPS]) })
  .meta({ id: 'BillingVerdict' });
export type Verdict = z.infer<typeof verdictSchema>;

export const billedUserSchema = verdictSchema
  .extend({
    username: z.string(),
    /** The highest in the scope. A custom role that exceeds a guest's counts as at least a reporter's. */
    role: z.enum(RESOURCE_ROLES).nullable(),
    usesSeat: z.boolean(),
  })
  .meta({ id: 'BilledUser' });
export type BilledUser = z.infer<typeof billedUserSchema>;

export const billableCountSchema = z
  .object({
    procedure: z.enum(['subscription', 'licence']),
    billable: z.int(),
    /** The organization's members who use a seat, billable or not. */
    seats: z.int(),
    billableWithoutSeat: z.int(),
    /** Every step in order, with how many members it decided. */
    steps: z.array(z.object({ step: z.string(), billable: z.boolean(), users: z.int() })),
  })
  .meta({ id: 'BillableCount' });
export type BillableCount = z.infer<typeof billableCountSchema>;
