import { type Blocker, type JobKind, NAMED_PER_KIND, type Reading } from '../domain/blockers';

/** A job parked "for ever" may be due later than an ISO date can say. */
const LAST_DATE = Date.UTC(9999, 11, 31);

/** A job that matters to a drain. Times are in milliseconds since the epoch. */
export interface SeenJob {
  kind: JobKind | 'unattributed' | 'dead';
  queue: string;
  worker: string;
  id: string;
  createdAt?: number;
  dueAt?: number;
}

/** Counts jobs by kind and names those that will hold a drain longest: due last, or else oldest. */
export function tally(jobs: Iterable<SeenJob>): Reading {
  const reading: Reading = { blockers: [], counts: {}, deadJobs: 0 };
  const now = Date.now();
  const ranked = [...jobs].sort(
    (a, b) => (b.dueAt ?? 0) - (a.dueAt ?? 0) || (a.createdAt ?? now) - (b.createdAt ?? now),
  );
  for (const { kind, queue, worker, id, createdAt, dueAt } of ranked) {
    if (kind === 'dead') {
      reading.deadJobs += 1;
      continue;
    }
    const count = (reading.counts[kind] ?? 0) + 1;
    reading.counts[kind] = count;
    if (count > NAMED_PER_KIND) continue;
    const blocker: Blocker = { kind, queue, worker, id };
    if (createdAt !== undefined) blocker.ageMs = Math.max(0, now - createdAt);
    if (dueAt !== undefined) blocker.dueAt = new Date(Math.min(dueAt, LAST_DATE)).toISOString();
    reading.blockers.push(blocker);
  }
  return reading;
}
