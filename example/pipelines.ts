import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from 'bullmq';
import { currentOrganization } from 'cellwright/guard';
import type { Pool } from 'pg';

const BUILD_MS = 50;

/** A pipeline here builds nothing: it takes a moment, and passes. */
export function pipelineRunner(pool: Pool): (job: Job<{ pipelineId: string }>) => Promise<void> {
  return async (job) => {
    await sleep(BUILD_MS);
    await pool.query(
      `update pipelines set status = 'passed', finished_at = now() where organization_id = $1 and id = $2`,
      [currentOrganization(), job.data.pipelineId],
    );
  };
}
