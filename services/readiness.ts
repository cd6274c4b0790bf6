import type { Reading } from '../domain/blockers';
import type { JobWatch } from '../queues/store';
import { describeFailure } from './failure';
import type { Cell } from './platform';

export type Watches = Map<string, JobWatch>;

export function watchJobs(cell: Cell, organizationId: string): Watches {
  return new Map([...cell.stores].map(([name, store]) => [name, store.watch(organizationId)]));
}

/** One reading of all of a cell's stores. A store that cannot be read is a blocker, never a clean reading. */
export async function readJobs(watches: Watches): Promise<Reading> {
  const readings = await Promise.all(
    [...watches].map(([name, watch]) =>
      watch.read().catch((error: unknown): Reading => ({
        blockers: [{ kind: 'unreadable', queue: name, detail: describeFailure(error).message }],
        counts: { unreadable: 1 },
        deadJobs: 0,
      })),
    ),
  );
  const total: Reading = { blockers: [], counts: {}, deadJobs: 0 };
  for (const { blockers, counts, deadJobs } of readings) {
    total.blockers.push(...blockers);
    total.deadJobs += deadJobs;
    for (const kind of new Set(blockers.map((blocker) => blocker.kind))) {
      total.counts[kind] = (total.counts[kind] ?? 0) + (counts[kind] ?? 0);
    }
  }
  return total;
}
