import type { Reader } from '../postgres';

export interface InTransit<Job> {
  id: string;
  cell: string;
  store: string;
  job: Job;
  /** False until its store is known to have given it up. */
  removed: boolean;
}

const FIELDS = 'id, cell, store, job, removed';

export function saveJobs<Job>(
  tx: Reader,
  organizationId: string,
  cell: string,
  store: string,
  jobs: Job[],
): Promise<InTransit<Job>[]> {
  return tx.rows(
    `insert into control.jobs_in_transit (organization_id, cell, store, job)
     select $1, $2, $3, unnest($4::json[]) returning ${FIELDS}`,
    [organizationId, cell, store, jobs.map((job) => JSON.stringify(job))],
  );
}

export function nextJobs<Job>(
  control: Reader,
  organizationId: string,
  limit: number,
): Promise<InTransit<Job>[]> {
  return control.rows(
    `select ${FIELDS} from control.jobs_in_transit where organization_id = $1 order by id limit $2`,
    [organizationId, limit],
  );
}

export async function markRemoved(control: Reader, jobs: InTransit<unknown>[]): Promise<void> {
  await control.rows('update control.jobs_in_transit set removed = true where id = any ($1)', [
    jobs.map(({ id }) => id),
  ]);
}

/** Binds jobs to a cell unless they are bound already, and returns those that are still in transit. */
export function address<Job>(
  control: Reader,
  jobs: InTransit<Job>[],
  cell: string,
): Promise<(InTransit<Job> & { target: string })[]> {
  return control.rows(
    `with bound as (update control.jobs_in_transit set target = coalesce(target, $2) where id = any ($1) returning *)
     select ${FIELDS}, target from bound order by id`,
    [jobs.map(({ id }) => id), cell],
  );
}

export async function forgetJobs(control: Reader, jobs: InTransit<unknown>[]): Promise<void> {
  await control.rows('delete from control.jobs_in_transit where id = any ($1)', [jobs.map(({ id }) => id)]);
}

export async function dropJobs(control: Reader, organizationId: string): Promise<number> {
  const query = 'delete from control.jobs_in_transit where organization_id = $1 returning 1';
  return (await control.rows(query, [organizationId])).length;
}
