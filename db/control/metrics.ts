import type { Reader } from '../postgres';

/** The moves whose source is logging changes for them. */
export function followingMoves(
  control: Reader,
): Promise<{ organizationId: string; source: string; status: string }[]> {
  return control.rows(`select organization_id as "organizationId", source, status from control.operations
    where kind = 'move' and finished_at is null and outcome is null and stage <> 'begun'`);
}

const PAUSES = `(select released_at, extract(epoch from released_at - frozen_at) as seconds from control.operations
  where kind = 'move' and released_at >= frozen_at) pauses`;

/** Each query gives a `value`, and its other columns are the labels. */
export const GAUGES = [
  {
    name: 'operations',
    help: 'Operations on record.',
    labelNames: ['kind', 'status'],
    query: 'select kind, status, count(*) as value from control.operations group by 1, 2',
  },
  {
    name: 'operations_needing_decision',
    help: 'Operations that are escalated, await approval, or have failed and await a retry.',
    labelNames: ['status'],
    query: `select wanted as status, count(id) as value
      from unnest(array['escalated', 'awaiting_approval', 'failed']) wanted
      left join control.operations on status = wanted and finished_at is null group by 1`,
  },
  {
    name: 'escalated_blockers',
    help: 'Blockers that escalated operations name.',
    labelNames: ['kind'],
    query: `select blocker->>'kind' as kind, count(*) as value
      from control.operations, jsonb_array_elements(blockers) blocker where status = 'escalated' group by 1`,
  },
  {
    name: 'frozen_organizations',
    help: 'Organizations under a hold. One with several holds counts under each.',
    labelNames: ['reason'],
    query: 'select reason, count(*) as value from control.holds group by 1',
  },
  {
    name: 'oldest_pause_seconds',
    help: 'How long the oldest pause of a move has lasted so far, or 0.',
    query: `select coalesce(extract(epoch from clock_timestamp() - min(frozen_at)), 0) as value
      from control.operations where kind = 'move' and released_at is null and finished_at is null`,
  },
  {
    name: 'last_pause_seconds',
    help: 'The pause that ended last, or 0.',
    query: `select coalesce((select seconds from ${PAUSES} order by released_at desc limit 1), 0) as value`,
  },
  {
    name: 'recent_pause_seconds',
    help: 'Percentiles of the pauses that ended in the last 24 hours.',
    labelNames: ['percentile'],
    query: `select percentile::text, percentile_disc(percentile / 100.0) within group (order by seconds) as value
      from ${PAUSES}, unnest(array[50, 99, 100]) percentile
      where released_at > now() - interval '24 hours' group by percentile.percentile`,
  },
  {
    name: 'jobs_in_transit',
    help: 'Jobs that are being carried, and not yet enqueued again.',
    query: 'select count(*) as value from control.jobs_in_transit',
  },
];
