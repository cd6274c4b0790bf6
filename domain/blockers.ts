import { z } from 'zod';

export const JOB_KINDS = ['queued', 'scheduled', 'retrying', 'running', 'cron'] as const;
export type JobKind = (typeof JOB_KINDS)[number];

/** Something that holds a drain. It names things and never quotes their data: workflow history keeps it. */
export const blockerSchema = z.object({
  kind: z.enum([...JOB_KINDS, 'unattributed', 'unreadable', 'transaction', 'unfenced', 'lag']),
  /** The job's class or name; for a transaction, its application. */
  worker: z.string().optional(),
  id: z.string().optional(),
  queue: z.string().optional(),
  ageMs: z.number().optional(),
  dueAt: z.iso.datetime().optional(),
  detail: z.string().optional(),
});
export type Blocker = z.infer<typeof blockerSchema>;
export type BlockerKind = Blocker['kind'];

/** How many blockers of one kind a reading names. The rest are only counted. */
export const NAMED_PER_KIND = 20;

export interface Reading {
  /** Up to NAMED_PER_KIND of each kind; of jobs with a due time, those due last. */
  blockers: Blocker[];
  counts: Partial<Record<BlockerKind, number>>;
  /** Jobs that gave up. They hold nothing, and stay behind. */
  deadJobs: number;
}
