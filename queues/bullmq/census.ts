import type { BullmqConfig } from '../../domain/config';
import { idAt } from '../payload';
import { escapeGlob, type RedisConnection } from '../redis';
import type { SeenJob } from '../tally';
import type { QueueDirectory } from './directory';
import type { State } from './layout';
import { BATCH, FOLLOW, nextPageSize, RECHECK, SCAN } from './read-scripts';
import type { Candidate, Followed, Rechecked, Scanned } from './read-scripts';

const KINDS: Record<State, SeenJob['kind']> = {
  wait: 'queued',
  prioritized: 'queued',
  'waiting-children': 'queued',
  delayed: 'scheduled',
  active: 'running',
  repeat: 'cron',
  failed: 'dead',
};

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
  private readonly jobs = new Map<string, SeenJob>();
  /** The last event seen in each queue; empty if there is none. */
  private readonly positions = new Map<string, string>();
  private readonly unscanned = new Set<string>();
  private turn: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly redis: RedisConnection,
    private readonly directory: QueueDirectory,
    private readonly config: BullmqConfig,
    private readonly organizationId: string,
  ) {}

  /** Every job that was unfinished at one instant of the call. */
  take(): Promise<SeenJob[]> {
    const taken = this.turn.then(() => this.update());
    this.turn = taken.catch(() => undefined);
    return taken;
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
    return [...this.jobs.values()];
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
      const [candidates, checked] = await this.run<Rechecked>(RECHECK, { jobs });
      this.record(candidates, jobs.slice(0, checked));
      start += checked;
    }
  }

  private async follow(): Promise<void> {
    for (let round = 0; round < MAX_FOLLOWS; round++) {
      const [candidates, touched, positions, unscanned, caughtUp] = await this.run<Followed>(FOLLOW, {
        positions: [...this.positions],
      });
      this.record(candidates, touched);
      for (const [queue, position] of positions) this.positions.set(queue, position);
      for (const queue of unscanned) this.unscanned.add(queue);
      if (caughtUp) return;
    }
    throw new Error(`BullMQ's queues under ${this.config.prefix} change faster than they can be read`);
  }

  private async scan(): Promise<void> {
    const queues = [...this.unscanned];
    const match = `${escapeGlob(this.config.prefix)}:*`;
    this.unscanned.clear();
    try {
      let cursor = '0';
      let count = 20;
      do {
        const [candidates, next, spent] = await this.run<Scanned>(SCAN, { queues, match, cursor, count });
        this.record(candidates);
        cursor = next;
        count = nextPageSize(count, spent);
        // Keeping up meanwhile stops a busy queue from trimming events that we have not seen.
        await this.follow();
      } while (cursor !== '0');
    } catch (error) {
      for (const queue of queues) this.unscanned.add(queue);
      throw error;
    }
  }

  private run<T>(script: string, input: object): Promise<T> {
    const { prefix, organizationAt } = this.config;
    const path = organizationAt.split('.');
    return this.redis.script<T>(script, { ...input, prefix, path, organizationId: this.organizationId });
  }

  /** Replaces what was known of the jobs looked at with what was found. */
  private record(candidates: Candidate[], lookedAt: (readonly [string, string])[] = []): void {
    for (const [queue, id] of lookedAt) this.jobs.delete(`${queue}:${id}`);
    for (const candidate of candidates) {
      const job = this.judge(candidate);
      if (job) this.jobs.set(`${job.queue}:${job.id}`, job);
    }
  }

  private judge([queue, id, state, score, worker, data, timestamp, attempts]: Candidate):
    SeenJob | undefined {
    const { organizationAt, cellWide } = this.config;
    const owner = idAt(data, organizationAt);
    let kind = state === 'delayed' && Number(attempts) > 0 ? 'retrying' : KINDS[state];
    if (owner === undefined) {
      if (kind === 'dead' || cellWide.includes(queue) || cellWide.includes(worker)) return undefined;
      kind = 'unattributed';
    } else if (owner !== this.organizationId) {
      return undefined;
    }
    const job: SeenJob = { kind, queue, worker, id };
    if (timestamp) job.createdAt = Number(timestamp);
    if (state === 'delayed') job.dueAt = Math.floor(Number(score) / SCORES_PER_MS);
    if (state === 'repeat') job.dueAt = Number(score);
    return job;
  }
}
