import { z } from 'zod';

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

export interface Claim {
  type: string;
  value: string;
}
