// Work for the whole cell. Its queue is declared `cellWide` in cellwright.yml, so a drain does not wait for it.
import { type ConnectionOptions, type Job, Queue, Worker } from 'bullmq';
import type { Guard, LooseKeys } from 'cellwright/guard';
import type { Pool } from 'pg';

const LOOSE_KEYS: LooseKeys = {
  children: { project_statistics: [{ table: 'projects', column: 'project_id', on_delete: 'async_delete' }] },
};

const COUNT_ISSUES = `
  insert into project_statistics (organization_id, project_id, issue_count)
  select organization_id, project_id, count(*) from issues where organization_id = $1 group by 1, 2
  on conflict (project_id) do update set issue_count = excluded.issue_count`;

/** Returns a function that stops it. */
export async function startCron(
  guard: Guard,
  pool: Pool,
  connection: ConnectionOptions,
  logError: (error: Error) => void,
): Promise<() => Promise<unknown>> {
  const tasks: Record<string, (job: Job) => Promise<void>> = {
    'count-issues': (job) =>
      guard.forEachActive(job, { table: 'organizations', key: 'id' }, (id) => pool.query(COUNT_ISSUES, [id])),
    'clean-loose-keys': (job) => guard.cleanLooseKeys(job, LOOSE_KEYS),
  };

  const queue = new Queue('cron', { connection }).on('error', logError);
  for (const name of Object.keys(tasks)) {
    const opts = { removeOnComplete: 10, removeOnFail: 100 };
    await queue.upsertJobScheduler(name, { pattern: '*/10 * * * *' }, { name, opts });
  }
  const worker = new Worker('cron', (job) => tasks[job.name]!(job), { connection });
  worker.on('error', logError).on('failed', (_job, error) => logError(error));
  return () => Promise.all([worker.close(), queue.close()]);
}
