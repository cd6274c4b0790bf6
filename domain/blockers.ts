import { z } from 'zod';
import { STATES } from './states';

export const JOB_KINDS = ['queued', 'scheduled', 'retrying', 'running', 'cron'] as const;
export type JobKind = (typeof JOB_KINDS)[number];

/** Something that holds a drain. It names things and never quotes their data: workflow history keeps it. */
export const blockerSchema = z.object({
  kind: z.enum([
    ...JOB_KINDS,
    'unattributed',
    'heartbeat',
    'ci',
    'backgroundMigration',
    'batch',
    'schemaMigration',
    'unreadable',
    'transaction',
    'unfenced',
    'lag',
    'hook',
  ]),
  /** The job's class or name; for a transaction, its application; for a hook, its name. */
  worker: z.string().optional(),
  id: z.string().optional(),
  queue: z.string().optional(),
  ageMs: z.number().optional(),
  dueAt: z.iso.datetime().optional(),
  detail: z.string().optional(),
});
export type Blocker = z.infer<typeof blockerSchema>;
export type BlockerKind = Blocker['kind'];

export function isAmong(kind: string, kinds: readonly BlockerKind[]): boolean {
  return (kinds as readonly string[]).includes(kind);
}

/** How many blockers of one kind a reading names. The rest are only counted. */
export const NAMED_PER_KIND = 20;

export interface Reading {
  /** Up to NAMED_PER_KIND of each kind; of jobs with a due time, those due last. */
  blockers: Blocker[];
  counts: Partial<Record<BlockerKind, number>>;
  /** Jobs that gave up. They hold nothing, and stay behind. */
  deadJobs: number;
}

export function readingOf(all: Blocker[]): Reading {
  const counts: Reading['counts'] = {};
  const blockers = all.filter(({ kind }) => (counts[kind] = (counts[kind] ?? 0) + 1) <= NAMED_PER_KIND);
  return { blockers, counts, deadJobs: 0 };
}

export function combine(readings: Reading[]): Reading {
  const total: Reading = { blockers: [], counts: {}, deadJobs: 0 };
  for (const { blockers, counts, deadJobs } of readings) {
    total.blockers.push(...blockers);
    total.deadJobs += deadJobs;
    for (const kind of new Set(blockers.map((blocker) => blocker.kind))) {
      total.counts[kind] = (total.counts[kind] ?? 0) + (counts[kind] ?? 0);
    }
  }
  return total;
}

export const readinessSchema = z
  .object({
    organizationId: z.string(),
    state: z.enum(STATES),
    cell: z.string(),
    /** This one reading was clean. A drain needs two, after the freeze has begun. */
    ready: z.boolean(),
    blockers: z.array(blockerSchema),
    counts: z.partialRecord(blockerSchema.shape.kind, z.number()),
    deadJobs: z.number(),
  })
  .meta({ id: 'Readiness' });
export type ReadinessReport = z.infer<typeof readinessSchema>;
