import { z } from 'zod';
import { blockerSchema, type BlockerKind } from './blockers';
import { receiptSchema, tallySchema } from './erasure';
import { ERROR_STATUS, type ErrorCode } from './errors';
import { isolationPlanSchema } from './isolation';
import { REASONS, type Reason } from './states';

const STATUSES = [
  'preflight',
  'copying',
  'awaiting_approval',
  'draining',
  'escalated',
  'switching',
  'erasing',
  'done',
  'aborted',
  'failed',
] as const;
export type Status = (typeof STATUSES)[number];
export type FinalStatus = Extract<Status, 'done' | 'aborted' | 'failed'>;

export function isFinal(status: Status): status is FinalStatus {
  return status === 'done' || status === 'aborted' || status === 'failed';
}

export const DECISIONS = ['approve', 'wait', 'kill', 'abort'] as const;
export type Decision = (typeof DECISIONS)[number];

export const DECISION_SUMMARIES: Record<Decision, string> = {
  approve: 'Let a verified move go on to its pause',
  wait: 'Give the blockers more time',
  kill: 'Carry the waiting jobs, and stop waiting for the rest',
  abort: 'Undo it, unless routing has flipped',
};

/** What an operator can answer to a status that waits for one. */
export const ANSWERS: Partial<Record<Status, Decision[]>> = {
  awaiting_approval: ['approve', 'abort'],
  escalated: ['wait', 'kill', 'abort'],
};

export const failureSchema = z.object({
  code: z.enum(Object.keys(ERROR_STATUS) as ErrorCode[]),
  message: z.string(),
});
export type Failure = z.infer<typeof failureSchema>;

export function abortBy({ name }: { name: string }): Failure {
  return { code: 'operation_ended', message: `Aborted by ${name}.` };
}

export function finalStatus(cause: Failure | null): FinalStatus {
  if (!cause) return 'done';
  return cause.code === 'operation_ended' || cause.code === 'max_pause_exceeded' ? 'aborted' : 'failed';
}

/** How far an operation has come. It only rises, which lets a repeated step see that it is late. */
const STAGES = ['begun', 'capturing', 'verified', 'frozen', 'drained', 'sealed', 'synced'] as const;
export type Stage = (typeof STAGES)[number];

/** Decided once. After `committed` an operation only goes forward, and after `undone` only back. */
export type Outcome = 'committed' | 'undone';

export function hasReached(operation: { stage: Stage }, stage: Stage): boolean {
  return STAGES.indexOf(operation.stage) >= STAGES.indexOf(stage);
}

export interface OperationRef {
  id: string;
  organizationId: string;
}

export interface OperationOptions {
  escalateAfterMs: number;
  /** Of the hold that it places, if it does. */
  reason?: Reason;
  rowsPerSecond?: number;
}

export interface FreezeOptions extends OperationOptions {
  reason: Reason;
}

export interface ErasureOptions extends OperationOptions {
  dryRun: boolean;
  withContents: boolean;
  unknownCopies: boolean;
}

export interface IsolationOptions extends FreezeOptions {
  dryRun: boolean;
}

export interface MoveOptions extends FreezeOptions {
  dryRun: boolean;
  autoApprove: boolean;
  carryJobs: boolean;
  carryHolds: boolean;
  maxPauseMs?: number;
  keepSourceMs: number;
}

/** The terms on which a step waits for its blockers. */
export interface Wait {
  /** Null waits until they clear or the step is cancelled. */
  patienceMs: number | null;
  /** Waiting jobs of these kinds are carried instead, and the fence cuts off the rest. */
  waived: BlockerKind[];
}

/** Up to this much patience a step runs as a local activity, and so must stay short. */
export const BRIEF_MS = 1000;

const common = {
  id: z.uuid(),
  organizationId: z.string(),
  status: z.enum(STATUSES),
  /** What it is doing now, within its status. */
  step: z.string().nullable(),
  blockers: z.array(blockerSchema),
  /** Why it ended or, while it runs, the error that it is retrying. */
  error: failureSchema.nullable(),
  workflowId: z.string(),
  createdAt: z.iso.datetime(),
  finishedAt: z.iso.datetime().nullable(),
};

export const moveSchema = z
  .object({
    ...common,
    kind: z.literal('move'),
    from: z.string(),
    to: z.string(),
    dryRun: z.boolean(),
    rows: z.number(),
    totalRows: z.number().nullable(),
    pauseMs: z.number().nullable(),
    /** The fenced rows that a finished move leaves on its source. */
    sourceCopy: z.enum(['kept', 'purged']).nullable(),
  })
  .meta({ id: 'Move' });
export type Move = z.infer<typeof moveSchema>;

const freezeSchema = z
  .object({ ...common, kind: z.literal('freeze'), reason: z.enum(REASONS) })
  .meta({ id: 'Freeze' });

const erasureSchema = z
  .object({
    ...common,
    kind: z.literal('erasure'),
    dryRun: z.boolean(),
    rows: z.number(),
    totalRows: z.number().nullable(),
    /** Of a dry run: what would go, and what would stop it. */
    plan: tallySchema.nullable(),
    obstacles: z.array(z.string()),
    receipt: receiptSchema.nullable(),
  })
  .meta({ id: 'Erasure' });

const isolationSchema = z
  .object({
    ...common,
    kind: z.literal('isolation'),
    dryRun: z.boolean(),
    /** What would change or, once it is done, what did. */
    plan: isolationPlanSchema.nullable(),
    obstacles: z.array(z.string()),
  })
  .meta({ id: 'Isolation' });

export const operationSchema = z.discriminatedUnion('kind', [
  moveSchema,
  freezeSchema,
  erasureSchema,
  isolationSchema,
]);
export type Operation = z.infer<typeof operationSchema>;
export type OperationKind = Operation['kind'];

export function workflowIdOf(operation: { kind: OperationKind; id: string }): string {
  return `${operation.kind}-${operation.id}`;
}
