import { z } from 'zod';
import { actorSchema } from './lifecycle';
import { failureSchema, moveSchema, type Failure, type MoveOptions } from './operation';

export const EVACUATION_DECISIONS = ['approve', 'abort'] as const;
export type EvacuationDecision = (typeof EVACUATION_DECISIONS)[number];

export const EVACUATION_DECISION_SUMMARIES: Record<EvacuationDecision, string> = {
  approve: 'Start the moves of its plan',
  abort: 'Start no more moves, and abort those that have not flipped',
};

/** How many organizations of each sort a summary names. The rest are counted. */
export const MOST_NAMED = 100;

export const OBSTACLES = [
  'default',
  'held',
  'deleted',
  'not_active',
  'not_isolated',
  'read_only_mode_off',
  'busy',
  'elsewhere',
  'stopped',
] as const;
export type Obstacle = (typeof OBSTACLES)[number];

export interface EvacuationOptions {
  /** Rather than a list of its organizations. */
  wholeCell: boolean;
  concurrency: number;
  maxFailures?: number;
  autoApprove: boolean;
  move: Pick<MoveOptions, 'dryRun' | 'carryJobs' | 'carryHolds' | 'maxPauseMs' | 'rowsPerSecond'>;
}

export const evacueeSchema = z
  .object({
    organizationId: z.string(),
    state: z.enum(['pending', 'moving', 'moved', 'failed', 'skipped']),
    moveId: z.uuid().nullable(),
    obstacle: z.enum(OBSTACLES).nullable(),
    /** Why it failed or was skipped. */
    why: z.string().nullable(),
    pauseMs: z.number().nullable(),
  })
  .meta({ id: 'Evacuee' });
export type Evacuee = z.infer<typeof evacueeSchema>;

const sampleSchema = z.object({ count: z.int(), ids: z.array(z.string()) });
export type Sample = z.infer<typeof sampleSchema>;

export function sampleOf(ids: string[]): Sample {
  return { count: ids.length, ids: ids.slice(0, MOST_NAMED) };
}

export const evacuationSchema = z
  .object({
    id: z.uuid(),
    from: z.string(),
    to: z.string(),
    status: z.enum(['planning', 'awaiting_approval', 'running', 'escalated', 'done', 'aborted', 'failed']),
    dryRun: z.boolean(),
    concurrency: z.int(),
    maxFailures: z.int().nullable(),
    /** In a dry run, `moved` counts those that would. */
    counts: z.record(evacueeSchema.shape.state, z.int()),
    obstacles: z.partialRecord(z.enum(OBSTACLES), z.int()),
    longestPauseMs: z.number().nullable(),
    moving: z.array(moveSchema),
    failed: z.array(evacueeSchema),
    skipped: z.array(evacueeSchema),
    /** What the source held when it was planned or, once it has ended, then. */
    remaining: z
      .object({ organizations: sampleSchema, unadopted: sampleSchema, sourceCopies: z.int() })
      .nullable(),
    decisions: z.array(
      z.object({
        decision: z.enum(['request', ...EVACUATION_DECISIONS]),
        actor: actorSchema,
        at: z.iso.datetime(),
      }),
    ),
    /** The error that it is retrying, or else why it stopped or fell short. */
    error: failureSchema.nullable(),
    workflowId: z.string(),
    createdAt: z.iso.datetime(),
    finishedAt: z.iso.datetime().nullable(),
  })
  .meta({ id: 'Evacuation' });
export type Evacuation = z.infer<typeof evacuationSchema>;
export type EvacuationStatus = Evacuation['status'];

export function decisionsExpected(status: EvacuationStatus): EvacuationDecision[] {
  if (status === 'awaiting_approval') return ['approve', 'abort'];
  return status === 'planning' || status === 'running' || status === 'escalated' ? ['abort'] : [];
}

export function evacuationWorkflowId(id: string): string {
  return `evacuation-${id}`;
}

/** Success must mean that all that was asked for has left, since a script may retire the cell on it. */
export function shortfall(
  { wholeCell, move }: EvacuationOptions,
  { counts, obstacles }: Pick<Evacuation, 'counts' | 'obstacles'>,
  { organizations, unadopted }: NonNullable<Evacuation['remaining']>,
): Failure | null {
  const unmoved = counts.failed + counts.skipped - (obstacles.elsewhere ?? 0);
  const staying = wholeCell ? (move.dryRun ? unmoved : organizations.count) + unadopted.count : unmoved;
  if (staying === 0) return null;
  const message = `Tenants that ${move.dryRun ? 'would stay' : 'are still'} in the cell: ${staying}.`;
  return { code: 'evacuation_incomplete', message };
}
