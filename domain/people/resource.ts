import { z } from 'zod';
import { Refusal } from '../errors';
import { RESOURCE_ROLES } from './roles';

/** Levels from a top-level group down to its deepest subgroup. A project may lie one below. */
const MAX_DEPTH = 20;

/** What a top-level group and a personal namespace claim. */
export const TOP_LEVEL_CLAIM = 'path';

export const visibilitySchema = z.enum(['private', 'public']);
export type Visibility = z.infer<typeof visibilitySchema>;

export const settingsSchema = z
  .object({ visibility: visibilitySchema, plan: z.enum(['standard', 'ultimate']), delegation: z.boolean() })
  .meta({ id: 'Settings' });
export type Settings = z.infer<typeof settingsSchema>;

export const resourceSchema = z
  .object({
    id: z.int(),
    organizationId: z.string(),
    kind: z.enum(['group', 'project', 'personal']),
    parentId: z.int().nullable(),
    /** From the top level down to and including itself. */
    ancestry: z.array(z.int()),
    name: z.string(),
    path: z.string(),
    visibility: visibilitySchema,
  })
  .meta({ id: 'Resource' });
export type Resource = z.infer<typeof resourceSchema>;

export const membershipSchema = z
  .object({
    id: z.int(),
    organizationId: z.string(),
    resourceId: z.int(),
    userId: z.int(),
    role: z.enum(RESOURCE_ROLES),
    customRoleId: z.int().nullable(),
    state: z.enum(['active', 'invited', 'requested']),
  })
  .meta({ id: 'Membership' });
export type Membership = z.infer<typeof membershipSchema>;
export type Grant = Pick<Membership, 'role' | 'customRoleId'>;

/** Refuses a parent, or the top level, that cannot hold this kind. */
export function checkPlace(kind: Resource['kind'], parent?: Resource): void {
  const refuse = (message: string): never => {
    throw new Refusal('invalid_request', message);
  };
  if (!parent) return kind === 'project' ? refuse('A project needs a parentId.') : undefined;
  if (parent.kind === 'project') refuse('A project holds no groups or projects.');
  if (kind === 'project') return;
  if (parent.kind === 'personal') refuse('A personal namespace holds only projects.');
  if (parent.ancestry.length >= MAX_DEPTH) refuse(`Groups nest at most ${MAX_DEPTH} deep.`);
}

/** `around` is that of the parent or, at the top level, of the organization. */
export function checkVisibility(wanted: Visibility, around: Visibility): void {
  if (wanted === 'public' && around === 'private')
    throw new Refusal('visibility_conflict', 'What is private holds only private groups and projects.');
}
