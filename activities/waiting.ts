import { setTimeout as sleep } from 'node:timers/promises';
import { endWriters, watchWriters, type Reach } from '../db/cell/writers';
import { auditOperation, getOperation } from '../db/control/operations';
import { reportProgress } from '../db/control/progress';
import type { Blocker } from '../domain/blockers';
import { SYSTEM } from '../domain/lifecycle';
import type { Wait } from '../domain/operation';
import type { Cell } from '../services/platform';
import { requireUndecided, type Attempt } from './attempt';

export type Check = () => Promise<Blocker[]>;

// Most waits are over sooner, and lie inside a pause that nothing else should lengthen.
const SETTLING_MS = 200;
const REPORT_EVERY_MS = 1000;

/**
 * Polls until nothing blocks or patience runs out, and returns what still does. The polling is here because
 * a workflow timer takes a second. `meanwhile` runs between polls, once the wait has proved long.
 */
export async function untilClear(
  { platform: { control }, operation, signal }: Attempt,
  patienceMs: number | null,
  check: Check,
  meanwhile?: () => Promise<unknown>,
): Promise<Blocker[]> {
  const started = performance.now();
  let reportedAt = 0;
  for (;;) {
    const blockers = await check();
    const waited = performance.now() - started;
    if (blockers.length === 0 || waited >= (patienceMs ?? Infinity)) {
      if (reportedAt > 0 || operation.blockers.length > 0)
        await reportProgress(control, operation.id, { blockers });
      return blockers;
    }
    if (waited > SETTLING_MS) {
      requireUndecided(await getOperation(control, operation.id));
      await meanwhile?.();
    }
    if (waited - reportedAt > REPORT_EVERY_MS) {
      reportedAt = waited;
      await reportProgress(control, operation.id, { blockers });
    }
    await sleep(Math.min(3 + waited / 20, 250), null, { signal });
  }
}

/** Checks for transactions that were admitted before the fence changed. Make it after the change. */
export function earlierWriters(
  { platform, operation }: Attempt,
  cell: Cell,
  reach: Reach,
  waived: Wait['waived'] = [],
): Check {
  const stillOpen = watchWriters(cell.db, operation.organizationId, reach);
  return async () => {
    const writers = await stillOpen();
    const ended =
      waived.includes('transaction') && writers.length > 0 ? await endWriters(cell.db, writers) : [];
    if (ended.length > 0) {
      await auditOperation(platform.control, operation, 'cut_off', SYSTEM, {
        blockers: ended.map((it) => it.blocker),
      });
    }
    return writers.map((writer) => writer.blocker);
  };
}
