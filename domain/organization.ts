import { z } from 'zod';
import { REASONS, STATES } from './states';

/** The text of the root table's key. */
export const organizationIdSchema = z
  .string()
  .min(1)
  .max(255)
  .regex(/^\P{Cc}+$/u, 'expected no control characters');

export const organizationSchema = z
  .object({
    id: organizationIdSchema,
    state: z.enum(STATES),
    cell: z.string(),
    /** Rises each time the route changes. */
    epoch: z.number(),
    isolated: z.boolean(),
    holds: z.array(z.enum(REASONS)),
    lastError: z.string().nullable(),
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Organization' });
export type Organization = z.infer<typeof organizationSchema>;
