// Writers and job workers that know nothing of routing. They try both cells, and note what each acknowledges.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';
import { Pool } from 'pg';
import { createGuard } from '../../guard';
import { WEEK_MS } from '../move/scene';
import { CELLS, type CellName, type Deployment } from '../support/deployment';

export interface Ledger {
  writes: { token: string; cell: CellName; sentAt: number; acknowledgedAt: number }[];
  /** Tokens whose deletion was sent; true once it was acknowledged. */
  deletions: Map<string, boolean>;
  jobs: string[];
  /** SQLSTATEs of the writes that a server refused. */
  refusals: { cell: CellName; code: string }[];
}

const ignore = () => {};

export class Application {
  readonly finishedJobs = new Set<string>();
  readonly cells;

  constructor({ urls, servers, prefix }: Deployment) {
    const open = (cell: CellName) => {
      const pool = new Pool({ connectionString: urls[cell] })
        .on('error', ignore)
        .on('connect', (it) => it.on('error', ignore));
      const options = { connection: { url: servers.valkey[cell], retryStrategy: () => 100 }, prefix };
      const run = createGuard({ pool, logger: { warn: ignore } }).processor(
        async ({ data }) => void this.finishedJobs.add(data.token),
      );
      // A job whose fetch was lost to a restart is found stalled, and soon.
      const worker = new Worker('work', run, {
        ...options,
        lockDuration: 2000,
        stalledInterval: 1000,
        maxStalledCount: 100,
        drainDelay: 1,
      });
      return {
        pool,
        queue: new Queue('work', options).on('error', ignore),
        worker: worker.on('error', ignore),
      };
    };
    this.cells = { 'eu-1': open('eu-1'), 'eu-2': open('eu-2') };
  }

  /** Writes as an organization until `stop` is called. */
  write(organizationId: string, restMs: number) {
    const ledger: Ledger = { writes: [], deletions: new Map(), jobs: [], refusals: [] };
    const stopped = new AbortController();
    const loop = async (cell: CellName) => {
      for (let turn = 1; !stopped.signal.aborted; turn++) {
        await this.#turn(ledger, organizationId, cell, turn).catch(({ code }) =>
          ledger.refusals.push({ cell, code }),
        );
        await sleep(restMs);
      }
    };
    const running = Promise.all(CELLS.map(loop));
    return { ledger, stop: () => (stopped.abort(), running) };
  }

  async #turn(ledger: Ledger, organizationId: string, cell: CellName, turn: number) {
    const { pool, queue } = this.cells[cell];
    const [token, sentAt] = [randomUUID(), performance.now()];
    const { rowCount } = await pool.query(
      `with issue as (
         insert into issues (organization_id, project_id, title) select organization_id, id, $2 from projects
         where organization_id = $1 and name = 'first' returning id
       ) insert into notes (issue_id, body) select id, $2 from issue`,
      [organizationId, token],
    );
    if (rowCount === 0) return;
    ledger.writes.push({ token, cell, sentAt, acknowledgedAt: performance.now() });

    if (turn % 5 === 0) {
      const old = ledger.writes[Math.floor(ledger.writes.length / 2)]!.token;
      if (!ledger.deletions.has(old)) ledger.deletions.set(old, false);
      if (
        (
          await pool.query('delete from issues where organization_id = $1 and title = $2', [
            organizationId,
            old,
          ])
        ).rowCount
      ) {
        ledger.deletions.set(old, true);
      }
    }
    if (turn % 7 === 0) {
      await queue.add(
        'work',
        { token, meta: { organizationId } },
        { delay: turn % 2 ? WEEK_MS : 0, removeOnComplete: true },
      );
      ledger.jobs.push(token);
    }
  }

  async close() {
    for (const { worker, queue, pool } of Object.values<{ worker: Worker; queue: Queue; pool: Pool }>(
      this.cells,
    )) {
      await Promise.all([worker.close(true), queue.close()]);
      await pool.end();
    }
  }
}
