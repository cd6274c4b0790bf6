import type { Blocker } from '../../domain/blockers';
import { Refusal } from '../../domain/errors';
import type { Actor } from '../../domain/lifecycle';
import {
  finalStatus,
  type ErasureOptions,
  type Failure,
  type FreezeOptions,
  type IsolationOptions,
  type MoveOptions,
  type OperationKind,
  type OperationRef,
  type Outcome,
  type Stage,
  type Status,
} from '../../domain/operation';
import { one, type Reader, type Session } from '../postgres';
import { audit } from './audit';
import type { ErasureFindings, IsolationFindings } from './findings';

interface Stored extends OperationRef {
  epoch: number;
  source: string;
  actor: Actor;
  stage: Stage;
  outcome: Outcome | null;
  cause: Failure | null;
  status: Status;
  step: string | null;
  blockers: Blocker[];
  trouble: Failure | null;
  rows: number;
  totalRows: number | null;
  createdAt: Date;
  finishedAt: Date | null;
  /** How long the organization has been frozen for this operation, or was. */
  frozenMs: number | null;
}

export interface MoveRecord extends Stored {
  kind: 'move';
  options: MoveOptions;
  destination: string;
  fingerprints: string[] | null;
  purged: boolean;
}

interface FreezeRecord extends Stored {
  kind: 'freeze';
  options: FreezeOptions;
}

export interface ErasureRecord extends Stored {
  kind: 'erasure';
  options: ErasureOptions;
  findings: ErasureFindings;
}

export interface IsolationRecord extends Stored {
  kind: 'isolation';
  options: IsolationOptions;
  findings: IsolationFindings;
}

export type OperationRecord = MoveRecord | FreezeRecord | ErasureRecord | IsolationRecord;
/** An operation that places a hold. */
export type HoldingRecord = MoveRecord | FreezeRecord | IsolationRecord;

const FIELDS = `id, kind, organization_id as "organizationId", epoch::float8, source, destination, options, actor, stage,
  outcome, cause, fingerprints, findings, status, step, blockers, trouble, rows::float8, total_rows::float8 as "totalRows",
  created_at as "createdAt", finished_at as "finishedAt", purged_at is not null as purged,
  round(extract(epoch from coalesce(released_at, clock_timestamp()) - frozen_at) * 1000)::float8 as "frozenMs"`;

function select<T extends OperationRecord>(control: Reader, where: string, values: unknown[]): Promise<T[]> {
  return control.rows<T>(`select ${FIELDS} from control.operations where ${where}`, values);
}

export async function findOperation(control: Reader, id: string): Promise<OperationRecord | undefined> {
  return (await select(control, 'id = $1', [id]))[0];
}

export async function getOperation(
  control: Reader,
  id: string,
  kind?: OperationKind,
): Promise<OperationRecord> {
  const operation = await findOperation(control, id);
  if (operation && (!kind || operation.kind === kind)) return operation;
  throw new Refusal('operation_not_found', `There is no ${kind ?? 'operation'} ${id}.`);
}

export function unfinishedOperations(control: Reader, organizationId: string): Promise<OperationRecord[]> {
  return select(control, 'organization_id = $1 and finished_at is null', [organizationId]);
}

/** SQL for whether an operation is a move whose copy is still on its source. A dry run commits too, but never syncs. */
export const KEEPS_COPY = `kind = 'move' and outcome = 'committed' and stage = 'synced' and purged_at is null`;

export function movesWithCopies(control: Reader, organizationId: string): Promise<MoveRecord[]> {
  return select(control, `organization_id = $1 and ${KEEPS_COPY}`, [organizationId]);
}

/** Whether a later move has begun to copy the organization into one of these cells. */
export async function hasLaterMoveInto(control: Reader, move: MoveRecord, cells: string[]): Promise<boolean> {
  const later = `organization_id = $1 and operations.epoch > $2 and destination = any ($3) and stage <> 'begun'`;
  return (await select(control, later, [move.organizationId, move.epoch, cells])).length > 0;
}

/** The moves whose results an evacuation has yet to take in. */
export function evacuationMoves(control: Reader, evacuationId: string): Promise<MoveRecord[]> {
  const moving = `select move_id from control.evacuees where evacuation_id = $1 and state = 'moving'`;
  return select(control, `id in (${moving}) order by operations.epoch`, [evacuationId]);
}

export interface OperationFilter {
  organizationId?: string;
  unfinished?: boolean;
  /** An epoch to go back from. */
  cursor?: string;
  limit: number;
}

export function listOperations(
  control: Reader,
  kind: OperationKind,
  filter: OperationFilter,
): Promise<OperationRecord[]> {
  return select(
    control,
    `kind = $1 and ($2::text is null or organization_id = $2) and ($3::boolean is null or $3 = (finished_at is null))
       and ($4::bigint is null or operations.epoch < $4) order by operations.epoch desc limit $5`,
    [kind, filter.organizationId, filter.unfinished, filter.cursor, filter.limit],
  );
}

type Draft = Pick<OperationRecord, 'kind' | 'organizationId' | 'source' | 'options' | 'actor' | 'status'> & {
  destination?: string;
};

export async function createOperation(tx: Session, draft: Draft): Promise<OperationRecord> {
  const { kind, organizationId, source, destination, options, actor, status } = draft;
  const operation = await one<OperationRecord>(
    tx,
    `insert into control.operations (kind, organization_id, source, destination, options, actor, status)
     values ($1, $2, $3, $4, $5, $6, $7) returning ${FIELDS}`,
    [kind, organizationId, source, destination, options, actor, status],
  );
  await auditOperation(tx, operation, 'requested', actor, { from: source, to: destination, ...options });
  return operation;
}

export async function auditOperation(
  tx: Reader,
  { id, kind, organizationId, options }: OperationRecord,
  what: string,
  actor: Actor,
  details: Record<string, unknown> = {},
): Promise<void> {
  const entry = {
    event: `${kind}.${what}`,
    actor,
    reason: options.reason,
    details: { operationId: id, ...details },
  };
  await audit(tx, organizationId, entry);
}

/** The compare-and-set that a flip and an abort compete on. Returns whether this call decided. */
export async function decideOutcome(
  tx: Session,
  operation: OperationRecord,
  actor: Actor,
  cause?: Failure,
): Promise<boolean> {
  const outcome: Outcome = cause ? 'undone' : 'committed';
  const decided = await tx.run(
    `update control.operations set outcome = $2, cause = $3 where id = $1 and outcome is null`,
    [operation.id, outcome, cause],
  );
  if (decided === 1) await auditOperation(tx, operation, outcome, actor, { ...cause });
  return decided === 1;
}

export async function setStage(tx: Session, id: string, stage: Stage, status: Status): Promise<void> {
  await tx.run(
    `update control.operations set stage = $2, status = $3, step = null, blockers = '[]',
       frozen_at = case when $2 = 'frozen' then now() else frozen_at end where id = $1`,
    [id, stage, status],
  );
}

export async function saveFingerprints(control: Reader, id: string, fingerprints: string[]): Promise<void> {
  await control.rows(`update control.operations set fingerprints = $2 where id = $1 and stage = 'begun'`, [
    id,
    fingerprints,
  ]);
}

export async function stamp(
  control: Reader,
  id: string,
  column: 'released_at' | 'purged_at',
): Promise<boolean> {
  const query = `update control.operations set ${column} = clock_timestamp() where id = $1 and ${column} is null returning 1`;
  return (await control.rows(query, [id])).length > 0;
}

export async function finishOperation(control: Reader, { id, cause }: OperationRecord): Promise<void> {
  await control.rows(
    `update control.operations set status = $2, step = null, trouble = null, finished_at = now()
     where id = $1 and finished_at is null`,
    [id, finalStatus(cause)],
  );
}
