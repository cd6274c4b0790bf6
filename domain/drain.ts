import type { Blocker, BlockerKind, JobKind, Reading } from './blockers';

export const LATER_KINDS: JobKind[] = ['scheduled', 'retrying', 'cron'];
export const WAITING_KINDS: JobKind[] = ['queued', ...LATER_KINDS];
/** No decision makes it safe to go on with an unreadable store, a copy or hook that is behind, or a migration under way. */
export const WAIVABLE_KINDS: BlockerKind[] = [
  ...WAITING_KINDS,
  'running',
  'unattributed',
  'transaction',
  'unfenced',
  'heartbeat',
  'ci',
  'batch',
];

const DUE_SOON_MS = 1000;
const LONG_RUNNING_MS = 5000;
const LONG_BACKLOG = 100;

/** What would keep a drain waiting if it began now. Ordinary traffic is not among it. */
export function foreseeable({ blockers, counts }: Reading, now: number): Blocker[] {
  return blockers.filter(({ kind, dueAt, ageMs = 0 }) => {
    // The move itself cancels the one and pauses the other.
    if (kind === 'ci' || kind === 'backgroundMigration') return false;
    if (kind === 'queued') return (counts.queued ?? 0) > LONG_BACKLOG;
    if (kind === 'running' || kind === 'transaction') return ageMs > LONG_RUNNING_MS;
    if (kind === 'scheduled' || kind === 'retrying') return !dueAt || Date.parse(dueAt) > now + DUE_SOON_MS;
    return true;
  });
}

/** Whether waiting until `deadline` cannot clear this. */
export function outlasts({ kind, dueAt }: Blocker, deadline: number): boolean {
  return kind === 'cron' || (dueAt !== undefined && Date.parse(dueAt) > deadline);
}

export function describeBlocker({ kind, worker, id, queue, ageMs, dueAt, detail }: Blocker): string {
  const age = ageMs === undefined ? undefined : `for ${Math.round(ageMs / 1000)} s`;
  const facts = [worker, id && `id ${id}`, queue && `in ${queue}`, dueAt ? `due ${dueAt}` : age, detail];
  return `${kind}: ${facts.filter(Boolean).join(', ')}`;
}
