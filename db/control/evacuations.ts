import { randomUUID } from 'node:crypto';
import { Refusal } from '../../domain/errors';
import {
  decisionsExpected,
  type Evacuation,
  type EvacuationDecision,
  type EvacuationOptions,
  type EvacuationStatus,
} from '../../domain/evacuation';
import type { Actor } from '../../domain/lifecycle';
import { abortBy, finalStatus, type Failure } from '../../domain/operation';
import { one, type Database, type Reader, type Session } from '../postgres';
import { KEEPS_COPY } from './operations';
import { BEGIN } from './organizations';

export interface EvacuationRecord extends Pick<Evacuation, 'id' | 'status' | 'decisions' | 'remaining'> {
  position: string;
  source: string;
  destination: string;
  options: EvacuationOptions;
  actor: Actor;
  cause: Failure | null;
  abortedBy: Actor | null;
  trouble: Failure | null;
  createdAt: Date;
  finishedAt: Date | null;
}

// Being escalated is never stored: it is so for as long as one of its moves is.
function select(control: Reader, where: string, values: unknown[]): Promise<EvacuationRecord[]> {
  return control.rows(
    `select id, position, source, destination, options, actor, cause, aborted_by as "abortedBy", trouble, decisions,
       remaining, created_at as "createdAt", finished_at as "finishedAt",
       case when aborted_by is null and exists (
         select from control.evacuees join control.operations o on o.id = move_id
         where evacuation_id = e.id and state = 'moving' and o.status = 'escalated' and o.outcome is null
       ) then 'escalated' else status end as status
     from control.evacuations e where ${where}`,
    values,
  );
}

export async function getEvacuation(control: Reader, id: string): Promise<EvacuationRecord> {
  const [evacuation] = await select(control, 'id = $1', [id]);
  if (evacuation) return evacuation;
  throw new Refusal('operation_not_found', `There is no evacuation ${id}.`);
}

export function listEvacuations(
  control: Reader,
  { unfinished, cursor, limit }: { unfinished?: boolean; cursor?: string; limit: number },
): Promise<EvacuationRecord[]> {
  return select(
    control,
    `($1::boolean is null or $1 = (finished_at is null)) and ($2::bigint is null or position < $2)
     order by position desc limit $3`,
    [unfinished, cursor, limit],
  );
}

// Not a row lock: the workflow starts before the row is committed, and has to wait for that too.
async function lock(tx: Session, id: string): Promise<void> {
  await tx.run('select pg_advisory_xact_lock(hashtextextended($1::uuid::text, 0))', [id]);
}

/** Take it after an organization's lock, never before. */
export async function lockEvacuation(tx: Session, id: string): Promise<EvacuationRecord> {
  await lock(tx, id);
  return getEvacuation(tx, id);
}

export function changeEvacuation<T>(
  control: Database,
  id: string,
  change: (tx: Session, evacuation: EvacuationRecord) => Promise<T>,
): Promise<T> {
  return control.transaction(async (tx) => change(tx, await lockEvacuation(tx, id)), { begin: BEGIN });
}

function entry(decision: Evacuation['decisions'][number]['decision'], actor: Actor): string {
  return JSON.stringify([{ decision, actor, at: new Date().toISOString() }]);
}

export async function createEvacuation(
  tx: Session,
  {
    source,
    destination,
    options,
    actor,
  }: Pick<EvacuationRecord, 'source' | 'destination' | 'options' | 'actor'>,
): Promise<string> {
  const id = randomUUID();
  await lock(tx, id);
  // The empty update makes a conflict return the evacuation that is in the way.
  const standing = await one<{ id: string }>(
    tx,
    `insert into control.evacuations (id, source, destination, options, actor, decisions) values ($1, $2, $3, $4, $5, $6)
     on conflict (source) where finished_at is null do update set source = $2 returning id`,
    [id, source, destination, options, actor, entry('request', actor)],
  );
  if (standing.id === id) return id;
  throw new Refusal(
    'operation_in_progress',
    `Cell ${source} already has an evacuation under way: ${standing.id}.`,
  );
}

export async function decideEvacuation(
  tx: Session,
  { id, status, abortedBy }: EvacuationRecord,
  decision: EvacuationDecision,
  actor: Actor,
): Promise<void> {
  if (!decisionsExpected(status).includes(decision))
    throw new Refusal('decision_not_expected', `Cannot ${decision}: the evacuation is ${status}.`);
  if (abortedBy) return;
  const [cause, aborter] = decision === 'abort' ? [abortBy(actor), actor] : [];
  await tx.run(
    `update control.evacuations set status = 'running', cause = $2, aborted_by = $3, decisions = decisions || $4
     where id = $1`,
    [id, cause, aborter, entry(decision, actor)],
  );
}

export async function savePlan(
  tx: Session,
  id: string,
  status: EvacuationStatus,
  remaining: Evacuation['remaining'],
): Promise<void> {
  const query = `update control.evacuations set status = $2, remaining = $3 where id = $1 and status = 'planning'`;
  await tx.run(query, [id, status, remaining]);
}

export async function stopEvacuation(tx: Session, id: string, cause: Failure): Promise<void> {
  await tx.run('update control.evacuations set cause = $2 where id = $1 and cause is null', [id, cause]);
}

export async function setEvacuationTrouble(
  control: Reader,
  id: string,
  trouble: Failure | null,
): Promise<void> {
  await control.rows('update control.evacuations set trouble = $2 where id = $1 and finished_at is null', [
    id,
    trouble,
  ]);
}

export async function finishEvacuation(
  tx: Session,
  id: string,
  cause: Failure | null,
  remaining: Evacuation['remaining'],
): Promise<void> {
  await tx.run(
    `update control.evacuations set status = $2, cause = $3, remaining = $4, trouble = null, finished_at = now()
     where id = $1 and finished_at is null`,
    [id, finalStatus(cause), cause, remaining],
  );
}

/** The organizations that live in a cell, and how many copies of others moves have left there. */
export function cellContents(
  control: Reader,
  cell: string,
): Promise<{ homed: string[]; sourceCopies: number }> {
  return one(
    control,
    `select array(select organization_id from control.routes where cell = $1 order by 1) as homed,
       (select count(*)::int from control.operations where source = $1 and ${KEEPS_COPY}) as "sourceCopies"`,
    [cell],
  );
}
