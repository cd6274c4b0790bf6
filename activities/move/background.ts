import { setTimeout as sleep } from 'node:timers/promises';
import { enqueueAgain, pause, readRunningBatches, readUnfinished, resume } from '../../db/cell/background';
import { auditOperation } from '../../db/control/operations';
import { reportTrouble } from '../../db/control/progress';
import { describeBlocker } from '../../domain/drain';
import { SYSTEM } from '../../domain/lifecycle';
import type { MoveAttempt } from './route';

const BATCH_POLL_MS = 250;

export async function pauseMigrations({ platform, operation }: MoveAttempt): Promise<void> {
  const layout = platform.config.cutover.backgroundMigrations;
  if (layout) await pause(platform.cell(operation.source).db, layout, operation.id);
}

/** The destination may have finished a migration that the moved rows have not been through. */
export async function handOverMigrations({ platform, operation, signal }: MoveAttempt): Promise<void> {
  const layout = platform.config.cutover.backgroundMigrations;
  if (!layout) return;
  const unfinished = await readUnfinished(platform.cell(operation.source).db, layout);
  if (unfinished.length === 0) return;

  const { db } = platform.cell(operation.destination);
  if (!(await pause(db, layout, operation.id))) return;
  for (let polls = 0; ; polls++) {
    const [batch] = (await readRunningBatches(db, layout)).blockers;
    if (!batch) break;
    if (polls % 20 === 19) {
      const message = `The move is live, and waits to hand over background migrations. In ${operation.destination}, ${describeBlocker(batch)}.`;
      await reportTrouble(platform.control, operation.id, { code: 'unavailable', message });
    }
    await sleep(BATCH_POLL_MS, null, { signal });
  }
  for (const migration of unfinished) await enqueueAgain(db, layout, migration);
  await auditOperation(platform.control, operation, 'handed_over', SYSTEM, { migrations: unfinished.length });
}

export async function resumeMigrations({ platform, operation }: MoveAttempt): Promise<void> {
  const layout = platform.config.cutover.backgroundMigrations;
  if (!layout) return;
  await resume(platform.cell(operation.source).db, layout, operation.id);
  if (operation.outcome === 'committed')
    await resume(platform.cell(operation.destination).db, layout, operation.id);
}
