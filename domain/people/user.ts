import { z } from 'zod';
import type { Actor } from '../lifecycle';
import type { State } from '../states';

export const ROLES = ['owner', 'member'] as const;
export type Role = (typeof ROLES)[number];

/** Of a user, a resource or a role, as the text that a path or a token gives. */
export const idSchema = z
  .string()
  .regex(/^[1-9]\d{0,14}$/, 'expected an id')
  .transform(Number);

export const usernameSchema = z
  .string()
  .regex(/^\w[\w.-]{0,254}$/, 'expected up to 255 letters, digits, dots, dashes and underscores');

export const emailSchema = z.email({ pattern: z.regexes.html5Email }).max(254);

export const BOT_KINDS = ['project_bot', 'service_account', 'internal_bot'] as const;

export const userSchema = z
  .object({
    id: z.int(),
    username: z.string(),
    email: z.string().nullable(),
    /** Invitations to the address reach the user only if it is. */
    emailVerified: z.boolean(),
    kind: z.enum(['human', ...BOT_KINDS, 'ghost']),
    state: z.enum(['active', 'blocked', 'deactivated', 'deleting']),
    /** What a bot is called in its home. */
    alias: z.string().nullable(),
    admin: z.boolean(),
    homeOrganizationId: z.string(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'User' });
export type User = z.infer<typeof userSchema>;

export const memberSchema = z
  .object({
    userId: z.int(),
    username: z.string(),
    role: z.enum(ROLES),
    state: z.enum(['active', 'removing', 'banned']),
  })
  .meta({ id: 'Member' });
export type Member = z.infer<typeof memberSchema>;
export type MemberState = Member['state'];

/** Stands for a user who is leaving in workflow history. For a deletion, the organization is their home. */
export interface Departure {
  organizationId: string;
  userId: number;
  actor: Actor;
}

/** A deleted organization is hidden from all but its owners, who may restore it. */
export function maySee(role: Role, state: State): boolean {
  return role === 'owner' || (state !== 'soft_deleted' && state !== 'deletion_in_progress');
}
