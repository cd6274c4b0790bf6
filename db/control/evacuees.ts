// Where each organization of an evacuation stands.
import type { Evacuation, Evacuee, Obstacle } from '../../domain/evacuation';
import { exists, one, type Reader, type Session } from '../postgres';

export interface EvacueeRecord extends Evacuee {
  position: string;
}

/** Enlists those of `ids` that live in one of `cells`, or else all that do, and returns their ids. */
export async function enlist(tx: Session, id: string, cells: string[], ids?: string[]): Promise<string[]> {
  const rows = await tx.rows<{ id: string }>(
    `insert into control.evacuees (evacuation_id, organization_id, position)
     select $1, id, position from control.organizations join control.routes on organization_id = id
     where cell = any ($2) and ($3::text[] is null or id = any ($3)) returning organization_id as id`,
    [id, cells, ids],
  );
  return rows.map((row) => row.id);
}

export function listEvacuees(
  control: Reader,
  id: string,
  { state, cursor = '0', limit }: { state?: Evacuee['state']; cursor?: string; limit: number },
): Promise<EvacueeRecord[]> {
  return control.rows(
    `select organization_id as "organizationId", state, move_id as "moveId", obstacle, why, pause_ms as "pauseMs", position
     from control.evacuees where evacuation_id = $1 and ($2::text is null or state = $2) and position > $3
     order by position limit $4`,
    [id, state, cursor, limit],
  );
}

export function isPending(control: Reader, id: string, organizationId: string): Promise<boolean> {
  const query = `select from control.evacuees where evacuation_id = $1 and organization_id = $2 and state = 'pending'`;
  return exists(control, query, [id, organizationId]);
}

/** Skips one organization that has not been started, or else all of them. */
export async function skipPending(
  control: Reader,
  id: string,
  { obstacle, why }: { obstacle: Obstacle; why: string },
  organizationId?: string,
): Promise<void> {
  await control.rows(
    `update control.evacuees set state = 'skipped', obstacle = $2, why = $3
     where evacuation_id = $1 and state = 'pending' and ($4::text is null or organization_id = $4)`,
    [id, obstacle, why, organizationId],
  );
}

export async function attachMove(
  tx: Session,
  id: string,
  organizationId: string,
  moveId: string,
): Promise<void> {
  await tx.run(
    `update control.evacuees set state = 'moving', move_id = $3 where evacuation_id = $1 and organization_id = $2`,
    [id, organizationId, moveId],
  );
}

/** Takes over the results of the moves that have ended. One that the evacuation's abort ended did not fail. */
export async function settleEvacuees(
  tx: Session,
  id: string,
  aborted: boolean,
): Promise<{ moving: number; failed: number }> {
  await tx.run(
    `update control.evacuees set why = o.cause ->> 'message',
       state = case when o.status = 'done' then 'moved' when o.status = 'aborted' and $2 then 'skipped' else 'failed' end,
       obstacle = case when o.status = 'aborted' and $2 then 'stopped' end,
       pause_ms = round(extract(epoch from o.released_at - o.frozen_at) * 1000)
     from control.operations o
     where evacuation_id = $1 and state = 'moving' and o.id = move_id and o.finished_at is not null`,
    [id, aborted],
  );
  return one(
    tx,
    `select count(*) filter (where state = 'moving')::int as moving, count(*) filter (where state = 'failed')::int as failed
     from control.evacuees where evacuation_id = $1 and state in ('moving', 'failed')`,
    [id],
  );
}

export async function tallyEvacuees(
  control: Reader,
  id: string,
): Promise<Pick<Evacuation, 'counts' | 'obstacles' | 'longestPauseMs'>> {
  const groups = await control.rows<Pick<Evacuee, 'state' | 'obstacle' | 'pauseMs'> & { count: number }>(
    `select state, obstacle, count(*)::int, max(pause_ms) as "pauseMs" from control.evacuees
     where evacuation_id = $1 group by state, obstacle`,
    [id],
  );
  const counts = { pending: 0, moving: 0, moved: 0, failed: 0, skipped: 0 };
  const obstacles: Evacuation['obstacles'] = {};
  for (const { state, obstacle, count } of groups) {
    counts[state] += count;
    if (obstacle) obstacles[obstacle] = count;
  }
  const pauses = groups.flatMap(({ pauseMs }) => pauseMs ?? []);
  return { counts, obstacles, longestPauseMs: pauses.length > 0 ? Math.max(...pauses) : null };
}
