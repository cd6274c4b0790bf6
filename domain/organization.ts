import { z } from 'zod';
import { actorSchema } from './lifecycle';
import { REASONS, STATES } from './states';

/** The text of the root table's key. */
export const organizationIdSchema = z
  .string()
  .min(1)
  .max(255)
  .regex(/^\P{Cc}+$/u, 'expected no control characters');

export const PATH_CLAIM = 'organization_path';

export const pathSchema = z
  .string()
  .max(255)
  .regex(
    /^[a-zA-Z0-9][\w.-]*$/,
    'expected a letter or digit, then letters, digits, dots, dashes and underscores',
  );

export const nameSchema = z
  .string()
  .max(255)
  .regex(/\S/, 'expected a name that is not blank')
  .regex(/^[^\p{Cc}\p{Cs}]*$/u, 'expected no control characters');

export const organizationSchema = z
  .object({
    id: organizationIdSchema,
    /** Both are null for an adopted organization, until it is renamed. */
    name: z.string().nullable(),
    path: z.string().nullable(),
    state: z.enum(STATES),
    /** This, `epoch` and `holds` are shown to admins only. */
    cell: z.string().optional(),
    /** Rises each time the route changes. */
    epoch: z.number().optional(),
    isolated: z.boolean(),
    /** An isolation is under way. */
    isolationDesired: z.boolean(),
    holds: z.array(z.enum(REASONS)).optional(),
    lastError: z.string().nullable(),
    softDeletedAt: z.iso.datetime().nullable(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Organization' });
export type Organization = z.infer<typeof organizationSchema>;

export const auditEventSchema = z
  .object({
    id: z.string(),
    event: z.string(),
    actor: actorSchema,
    reason: z.string().nullable(),
    details: z.record(z.string(), z.unknown()),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'AuditEvent' });
export type AuditEvent = z.infer<typeof auditEventSchema>;

const OPERATORS_EVENTS = /^(move|freeze|erasure|isolation)\.|_hold$|^adopt$/;

/** An organization's own people see that it was read-only, and never why, nor anything of cells and moves. */
export function asMembersSee(event: AuditEvent): AuditEvent[] {
  if (OPERATORS_EVENTS.test(event.event)) return [];
  const { cell: _cell, correlationId: _operation, ...details } = event.details;
  return [{ ...event, reason: null, details }];
}
