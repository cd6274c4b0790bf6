// A batched background migration. cellwright.yml describes its tables, so that a move can pause it and hand it over.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool } from 'pg';
import { inTransaction } from './scope';

const NAME = 'backfill_search_title';
const REST_MS = 200;

/** Safe to repeat. It skips organizations that are deleted or not at home here, whose rows no role may write. */
const BACKFILL = `
  with batch as (select distinct organization_id from issues where id between $1 and $2),
  served as materialized (
    select organization_id from batch, cellwright.decide(organization_id::text, 'write')
    where code is distinct from 'organization_unavailable'
  )
  update issues set search_title = lower(title)
  where id between $1 and $2 and search_title is null and organization_id in (select * from served)`;

const START_BATCH = `
  insert into migration_batches (migration_id, min_id, max_id)
  select $1, min(id), max(id) from (
    select id from issues
    where id between $2 and $3 and id > (select coalesce(max(max_id), 0) from migration_batches where migration_id = $1)
    order by id limit $4
  ) next having count(*) > 0 returning *`;

type Span = { id: string; min_id: string; max_id: string };

/** Returns a function that stops it, between batches. */
export function startBackfill(pool: Pool, logError: (error: Error) => void): () => Promise<void> {
  const stopping = new AbortController();
  async function work(): Promise<void> {
    while (!stopping.signal.aborted) {
      // A batch that fails stays running, and so is the next one too.
      await runBatch(pool).catch(logError);
      await sleep(REST_MS);
    }
  }
  const working = work();
  return () => {
    stopping.abort();
    return working;
  };
}

async function runBatch(pool: Pool): Promise<void> {
  const batch = await nextBatch(pool);
  if (!batch) return;
  await inTransaction(pool, async (client) => {
    // A hold may last months. Skipping its rows would leave them out of a migration that says it has finished.
    await client.query('set local role example_migrator');
    await client.query(BACKFILL, [batch.min_id, batch.max_id]);
    await client.query(`update migration_batches set status = 'done' where id = $1`, [batch.id]);
  });
}

function nextBatch(pool: Pool): Promise<Span | undefined> {
  return inTransaction(pool, async (client) => {
    // A pause waits for this lock, so it either sees the batch as running or prevents it.
    const {
      rows: [migration],
    } = await client.query<Span & { status: string; batch_size: number }>(
      `select * from background_migrations where name = $1 and status <> 'finished' for update`,
      [NAME],
    );
    if (!migration) return undefined;
    const { id, status, min_id, max_id, batch_size } = migration;

    // One that a crash left is finished even during a pause, since a move waits for it.
    const left = await client.query<Span>(
      `select * from migration_batches where migration_id = $1 and status = 'running'`,
      [id],
    );
    if (left.rowCount || status === 'paused') return left.rows[0];

    const started = await client.query<Span>(START_BATCH, [id, min_id, max_id, batch_size]);
    if (!started.rowCount)
      await client.query(`update background_migrations set status = 'finished' where id = $1`, [id]);
    return started.rows[0];
  });
}
