import { setTimeout as sleep } from 'node:timers/promises';
import type { Job } from 'bullmq';
import { currentOrganization } from 'cellwright/guard';
import type { Pool } from 'pg';

const STEP_MS = 25;

/** A step here builds nothing: it takes a moment. A job that is run again goes on from the last one done. */
export function pipelineRunner(pool: Pool): (job: Job<{ pipelineId: string }>) => Promise<void> {
  return async (job) => {
    /** Changes the pipeline unless it is over or canceled. True if it has steps left to run. */
    async function advance(change: string): Promise<boolean> {
      const { rows } = await pool.query<{ more: boolean }>(
        `update pipelines set ${change}
         where organization_id = $1 and id = $2 and status in ('pending', 'running')
         returning steps_done < steps as more`,
        [currentOrganization(), job.data.pipelineId],
      );
      return rows[0]?.more ?? false;
    }

    let more = await advance(`status = 'running'`);
    while (more) {
      await sleep(STEP_MS);
      more = await advance('steps_done = steps_done + 1');
    }
    await advance(`status = 'passed', finished_at = now()`);
  };
}
