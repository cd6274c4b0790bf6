import pLimit from 'p-limit';
import type { SeenJob } from '../tally';
import type { QueueDirectory } from './directory';
import type { State } from './layout';
import { BATCH, type Candidate, FOLLOW, type Followed, RECHECK, type Rechecked, SCAN } from './read-scripts';
import type { Search } from './search';

interface Entry extends SeenJob {
  state: State;
  parentKey: string | null;
}

const KINDS: Record<State, SeenJob['kind']> = {
  wait: 'queued',
  prioritized: 'queued',
  'waiting-children': 'queued',
  delayed: 'scheduled',
  active: 'running',
  repeat: 'cron',
  failed: 'dead',
};
const UNDER_WAY: State[] = ['wait', 'prioritized', 'active'];

/** A delayed job's score is its due time, shifted to make room for a sequence number. */
const SCORES_PER_MS = 0x1000;
/** Dead jobs hold nothing and may be many, so each reading rechecks only this many, in turn. */
const DEAD_RECHECKS = 100;
/** Past these, the queues are changing faster than they can be read. */
const MAX_SCANS = 5;
const MAX_FOLLOWS = 5000;

/**
 * The jobs that matter to one organization's drain. It finds them once, and from then on looks only at
 * those and at the jobs that the queues' event streams name.
 */
export class Census {
  private readonly jobs = new Map<string, Entry>();
  /** The last event seen in each queue; empty if there is none. */
  private readonly positions = new Map<string, string>();
  private readonly unscanned = new Set<string>();
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly search: Search,
    private readonly directory: QueueDirectory,
  ) {}

  /** Every job that was unfinished at one instant of the call. */
  take(): Promise<SeenJob[]> {
    return this.inTurn(() => this.update());
  }

  /**
   * It ends on a script that reaches the end of every stream at once, in queues that prove afterwards to be
   * all there were. So a job cannot hand over to a follow-up between two looks.
   */
  private async update(): Promise<SeenJob[]> {
    await this.recheck();
    let scans = 0;
    do {
      await this.follow();
      while (this.unscanned.size > 0) {
        if (++scans > MAX_SCANS) {
          throw new Error(
            `BullMQ trims the events of ${[...this.unscanned].join(', ')} faster than they can be read; ` +
              'raise streams.events.maxLen',
          );
        }
        await this.scan();
      }
    } while (await this.discover());
    return this.withParentsPlaced();
  }

  /** True if there are new queues. */
  private async discover(): Promise<boolean> {
    const found = (await this.directory.list()).filter((queue) => !this.positions.has(queue));
    for (const queue of found) this.positions.set(queue, '');
    return found.length > 0;
  }

  /** Draining and cleaning a queue remove jobs without naming them in an event. */
  private async recheck(): Promise<void> {
    let dead = 0;
    const known = [...this.jobs.values()].filter(({ kind }) => kind !== 'dead' || ++dead <= DEAD_RECHECKS);
    for (let start = 0; start < known.length;) {
      const jobs = known.slice(start, start + BATCH).map(({ queue, id }) => [queue, id] as const);
      const [candidates, checked] = await this.search.run<Rechecked>(RECHECK, { jobs });
      this.record(candidates, jobs.slice(0, checked));
      start += checked;
    }
  }

  private async follow(): Promise<void> {
    for (let round = 0; round < MAX_FOLLOWS; round++) {
      const [candidates, touched, positions, unscanned, caughtUp] = await this.search.run<Followed>(FOLLOW, {
        positions: [...this.positions],
      });
      this.record(candidates, touched);
      for (const [queue, position] of positions) this.positions.set(queue, position);
      for (const queue of unscanned) this.unscanned.add(queue);
      if (caughtUp) return;
    }
    throw new Error(`BullMQ's queues under ${this.search.config.prefix} change faster than they can be read`);
  }

  private async scan(): Promise<void> {
    const queues = [...this.unscanned];
    this.unscanned.clear();
    try {
      for await (const candidates of this.search.pages<Candidate>(SCAN, queues)) {
        this.record(candidates);
        // Keeping up meanwhile stops a busy queue from trimming events that we have not seen.
        await this.follow();
      }
    } catch (error) {
      for (const queue of queues) this.unscanned.add(queue);
      throw error;
    }
  }

  /**
   * A parent is as good as queued while a descendant is queued or running. One that waits only for delayed or
   * failed children may wait for ever, and so counts as scheduled.
   */
  private withParentsPlaced(): SeenJob[] {
    const near = new Set([...this.jobs.values()].filter(({ state }) => UNDER_WAY.includes(state)));
    for (const { parentKey } of near) {
      const parent = parentKey && this.jobs.get(parentKey);
      if (parent && parent.state === 'waiting-children') near.add(parent);
    }
    return [...this.jobs.values()].map((job) =>
      job.kind === 'queued' && !near.has(job) ? { ...job, kind: 'scheduled' } : job,
    );
  }

  private keyOf(queue: string, id: string): string {
    return `${this.search.config.prefix}:${queue}:${id}`;
  }

  /** Replaces what was known of the jobs looked at with what was found. */
  private record(candidates: Candidate[], lookedAt: (readonly [string, string])[] = []): void {
    for (const [queue, id] of lookedAt) this.jobs.delete(this.keyOf(queue, id));
    for (const candidate of candidates) {
      const job = this.judge(candidate);
      if (job) this.jobs.set(this.keyOf(job.queue, job.id), job);
    }
  }

  private judge(candidate: Candidate): Entry | undefined {
    const [queue, id, state, score, worker, data, timestamp, attempts, parentKey] = candidate;
    const { cellWide } = this.search.config;
    const owner = this.search.ownerOf(data);
    let kind = state === 'delayed' && Number(attempts) > 0 ? 'retrying' : KINDS[state];
    if (owner === undefined) {
      if (kind === 'dead' || cellWide.includes(queue) || cellWide.includes(worker)) return undefined;
      kind = 'unattributed';
    } else if (owner !== this.search.organizationId) {
      return undefined;
    }
    const job: Entry = { kind, queue, worker, id, state, parentKey };
    if (timestamp) job.createdAt = Number(timestamp);
    if (state === 'delayed') job.dueAt = Math.floor(Number(score) / SCORES_PER_MS);
    if (state === 'repeat') job.dueAt = Number(score);
    return job;
  }
}
