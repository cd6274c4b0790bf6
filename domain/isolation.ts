import { z } from 'zod';

/** A plan is read again with each poll of its operation, so it counts everything and names only so many. */
export const MOST_LISTED = 100;

export interface Listing<Item> {
  count: number;
  first: Item[];
}

function listOf<Item>(item: z.ZodType<Item>): z.ZodType<Listing<Item>> {
  return z.object({ count: z.int(), first: z.array(item) });
}

/** What isolating an organization changes. */
export const isolationPlanSchema = z
  .object({
    /** Members who move in, each with their username, email and personal namespace. */
    rehomed: listOf(z.object({ userId: z.int(), from: z.string() })),
    /** Their places in other organizations, with those in the groups and projects there. */
    membershipsEnded: listOf(z.object({ userId: z.int(), organizationId: z.string() })),
    /** The places of other users in its groups and projects, such as a pending invitation. */
    outsidersRemoved: listOf(z.object({ userId: z.int(), resourceId: z.int() })),
    /** Shares with one end outside. */
    sharesRemoved: listOf(z.object({ resourceId: z.int(), groupId: z.int() })),
  })
  .meta({ id: 'IsolationPlan' });
export type IsolationPlan = z.infer<typeof isolationPlanSchema>;
