import { z } from 'zod';
import type { State } from './states';

export const ROLES = ['owner', 'member'] as const;
export type Role = (typeof ROLES)[number];

/** As text, the way a path or a token gives it. */
export const userIdSchema = z
  .string()
  .regex(/^[1-9]\d{0,14}$/, 'expected the id of a user')
  .transform(Number);

export const userSchema = z
  .object({
    id: z.int(),
    username: z.string(),
    email: z.string(),
    admin: z.boolean(),
    homeOrganizationId: z.string(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'User' });
export type User = z.infer<typeof userSchema>;

export const memberSchema = z
  .object({ userId: z.int(), username: z.string(), role: z.enum(ROLES) })
  .meta({ id: 'Member' });
export type Member = z.infer<typeof memberSchema>;

/** A deleted organization is hidden from all but its owners, who may restore it. */
export function maySee(role: Role, state: State): boolean {
  return role === 'owner' || (state !== 'soft_deleted' && state !== 'deletion_in_progress');
}
