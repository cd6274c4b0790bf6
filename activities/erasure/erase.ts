// The steps after an erasure's point of no return. Each can be run again, also after the last.
import { setTimeout as sleep } from 'node:timers/promises';
import { countErased, dropRecords, isBeingErased, readErased } from '../../db/cell/erasure';
import { deleteRows } from '../../db/cell/purge';
import { evict } from '../../db/cell/sessions';
import { countResidents, removeOrganization } from '../../db/control/erasures';
import { addErasedJobs, saveFindings } from '../../db/control/findings';
import { auditOperation, getOperation, type ErasureRecord } from '../../db/control/operations';
import { reportErasure } from '../../db/control/progress';
import { changeOrganization, saveError } from '../../db/control/organizations';
import { dropJobs } from '../../db/control/transit';
import { describeBlocker } from '../../domain/drain';
import { tally, type Receipt, type Tally } from '../../domain/erasure';
import { refuseIfAny } from '../../domain/errors';
import { SYSTEM } from '../../domain/lifecycle';
import type { Failure } from '../../domain/operation';
import { loadSchema } from '../../services/checks';
import { Readiness } from '../../services/readiness';
import { streamsOf, workIn } from '../attempt';
import { syncFence } from '../fence';
import { batchFor, nowAndThen, pace } from '../pace';
import { countTables, type ErasureAttempt } from './survey';

const JOB_POLL_MS = 250;

async function erasedSoFar({ platform, operation }: ErasureAttempt): Promise<Tally['cells']> {
  const counts = platform.cells.map(
    async ({ name, db }) => [name, await readErased(db, operation.organizationId)] as const,
  );
  return Object.fromEntries(await Promise.all(counts));
}

export async function eraseRows(attempt: ErasureAttempt): Promise<void> {
  const { platform, operation, signal } = attempt;
  const { id, organizationId, options, findings } = operation;
  if (findings.receipt) return;
  let { rows } = tally(await erasedSoFar(attempt), 0, 0);
  await reportErasure(platform.control, id, { step: 'erasing', rows });
  const wait = pace(options.rowsPerSecond, signal);
  const report = nowAndThen(() => reportErasure(platform.control, id, { rows }));

  for (const cell of platform.cells) {
    const work = workIn(attempt, cell.name);
    await evict(work);
    await syncFence(platform, organizationId, cell.name);
    await deleteRows(work, (await loadSchema(platform, cell)).tables, {
      permitted: (tx) => isBeingErased(tx, organizationId),
      record: (tx, table, count) => countErased(tx, organizationId, table, count),
      async rest(count) {
        rows += count;
        await report();
        await wait(count);
      },
      largestBatch: batchFor(options.rowsPerSecond),
      // Deleting is bound by the WAL, where more streams only queue.
      streams: Math.ceil(streamsOf(attempt) / 2),
    });
  }
}

/** A running job cannot be removed. It ends or is parked on meeting the fence, and goes then. */
export async function eraseJobs({ platform, operation, signal }: ErasureAttempt): Promise<void> {
  const { id, organizationId, options } = operation;
  await reportErasure(platform.control, id, { step: 'removing jobs' });
  const deadline = Date.now() + options.escalateAfterMs;
  for (const cell of platform.cells) {
    const readiness = new Readiness(platform, cell, organizationId);
    for (let pass = 1; ; pass++) {
      // Read first: a job that ends after the sweep would leave its record behind.
      const left = (await readiness.jobs()).blockers.filter(({ kind }) => kind !== 'unattributed');
      for (const store of cell.stores.values())
        await addErasedJobs(platform.control, id, await store.erase(organizationId));
      if (left.length === 0) break;
      if (Date.now() > deadline)
        refuseIfAny('erasure_incomplete', `Jobs remain in cell ${cell.name}`, left.map(describeBlocker));
      if (!left.some(({ kind }) => kind === 'running') && pass === 1) continue;
      await reportErasure(platform.control, id, { blockers: left });
      await sleep(JOB_POLL_MS, null, { signal });
    }
  }
  await addErasedJobs(platform.control, id, await dropJobs(platform.control, organizationId));
}

/** Counts again in every cell. Only if nothing is found does the organization's row give way to a receipt. */
export async function proveErasure(attempt: ErasureAttempt): Promise<void> {
  const { platform, operation } = attempt;
  const { id, organizationId, actor, createdAt, findings } = operation;
  if (!findings.receipt) {
    await reportErasure(platform.control, id, { step: 'recounting', blockers: [] });
    for (const cell of platform.cells) {
      const left = Object.entries(await countTables(attempt, cell, await loadSchema(platform, cell)));
      refuseIfAny(
        'erasure_incomplete',
        `Rows remain in cell ${cell.name}`,
        left.map(([table, rows]) => `${rows} in ${table}`),
      );
    }
    const cells = await erasedSoFar(attempt);
    await changeOrganization(platform.control, organizationId, async (tx) => {
      const { jobs = 0 } = ((await getOperation(tx, id)) as ErasureRecord).findings;
      const receipt: Receipt = {
        organizationId,
        operationId: id,
        requestedBy: actor,
        requestedAt: createdAt.toISOString(),
        erasedAt: new Date().toISOString(),
        ...tally(cells, jobs, (await countResidents(tx, organizationId)).all),
      };
      await removeOrganization(tx, receipt);
      await saveFindings(tx, id, { receipt });
      await reportErasure(tx, id, { rows: receipt.rows });
      await auditOperation(tx, operation, 'done', SYSTEM, { rows: receipt.rows });
    });
  }
  for (const cell of platform.cells) await dropRecords(cell.db, organizationId);
}

export async function reportFailure(
  { platform, operation }: ErasureAttempt,
  failure: Failure,
): Promise<void> {
  await platform.control.transaction(async (tx) => {
    await saveError(tx, operation.organizationId, failure.message);
    await reportErasure(tx, operation.id, { failure });
    await auditOperation(tx, operation, 'failed', SYSTEM, failure);
  });
}
