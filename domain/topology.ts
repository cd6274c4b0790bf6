import { z } from 'zod';
import { PATH_CLAIM } from './organization';
import { TOP_LEVEL_CLAIM } from './people/resource';

export const routeSchema = z
  .object({
    organizationId: z.string(),
    cell: z.string(),
    address: z.string().nullable(),
    /** Rises with each move. Of two answers, the one with the higher epoch is the newer. */
    epoch: z.number(),
  })
  .meta({ id: 'Route' });
export type Route = z.infer<typeof routeSchema>;

/** Claims of these types follow records that Cellwright keeps itself. */
const OWN_TYPES = ['organization', PATH_CLAIM, TOP_LEVEL_CLAIM, 'username', 'email', 'registry_slug'];

const typeSchema = z
  .string()
  .regex(/^[a-z][a-z0-9_-]{0,62}$/, 'expected a type of lower-case letters, digits, dashes and underscores');

export const applicationTypeSchema = typeSchema.refine(
  (type) => !OWN_TYPES.includes(type),
  `expected a type other than Cellwright's own: ${OWN_TYPES.join(', ')}`,
);

export const claimSchema = z.strictObject({
  type: typeSchema,
  value: z
    .string()
    .max(255)
    .regex(/^\P{Cc}+$/u, 'expected text without control characters'),
});
export type Claim = z.infer<typeof claimSchema>;

export const heldClaimSchema = claimSchema.extend({ confirmed: z.boolean() }).meta({ id: 'Claim' });
export type HeldClaim = z.infer<typeof heldClaimSchema>;

/** Stands for a batch of claims in workflow history, which must not hold their values. */
export interface Reservation {
  id: string;
  organizationId: string;
}
