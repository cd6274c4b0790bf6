import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { sql } from './data';
import { until } from './measure';

const INTERVAL_MS = 5;
const WRITES_PER_JOB = 10;
/** A longer pause than this many writes sheds the rest unsent, as a full connection pool would. */
const MOST_IN_FLIGHT = 500;

export interface Write {
  id: string;
  job: boolean;
  sentAt: number;
  acknowledgedAt: number;
}

/** One tenant's clients: 200 writes a second, whether or not the earlier ones were answered. */
export class Writer {
  /** In order of acknowledgement. */
  readonly writes: Write[] = [];
  private readonly inFlight = new Set<Promise<void>>();
  private readonly errors: unknown[] = [];
  private readonly sending: Promise<void>;
  private paused = false;
  private stopped = false;

  constructor(
    public origin: string,
    private readonly organizationId: string,
  ) {
    this.sending = this.send();
  }

  /** Stands in for a proxy's pause: nothing is in flight while `work` runs. */
  async pause(work: () => Promise<unknown>): Promise<void> {
    this.paused = true;
    await Promise.all(this.inFlight);
    await work();
    this.paused = false;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await this.sending;
    await Promise.all(this.inFlight);
  }

  /** Waits until a write sent from now on is acknowledged, then for `ms` more. */
  async flow(ms: number): Promise<void> {
    const now = performance.now();
    await until('a write', async () => this.errors.length > 0 || (this.writes.at(-1)?.sentAt ?? 0) > now);
    await sleep(ms);
  }

  /** Of the gaps between acknowledgements that end after `since`. */
  longestGap(since: number): number {
    const times = this.writes.map((write) => write.acknowledgedAt);
    return times.reduce(
      (longest, at, n) => (at > since ? Math.max(longest, at - (times[n - 1] ?? since)) : longest),
      0,
    );
  }

  /** Stops, and throws unless every request succeeded, every write is in `database` and every job ran there. */
  async verify(database: string): Promise<void> {
    await this.stop();
    if (this.errors.length > 0)
      throw new Error(`${this.errors.length} WRITES FAILED.`, { cause: this.errors[0] });
    const missing = async (writes: Write[], body: string): Promise<number> => {
      const query = 'select from notes where id = any($1) and organization_id = $2 and body like $3';
      return (
        writes.length -
        (await sql(database, query, [writes.map(({ id }) => id), this.organizationId, body])).length
      );
    };
    const lost = await missing(this.writes, '%');
    if (lost > 0) throw new Error(`LOST ${lost} of ${this.writes.length} acknowledged writes.`);
    const jobs = this.writes.filter(({ job }) => job);
    await until('accepted jobs, which are LOST', async () => (await missing(jobs, 'marked')) === 0, 100);
  }

  private async send(): Promise<void> {
    const started = performance.now();
    for (let turn = 0; !this.stopped; turn++) {
      const wait = started + turn * INTERVAL_MS - performance.now();
      if (wait > 0) await sleep(wait);
      if (this.paused || this.inFlight.size >= MOST_IN_FLIGHT) continue;
      const write: Promise<void> = this.write(turn % WRITES_PER_JOB === 0)
        .catch((error: unknown) => void this.errors.push(error))
        .finally(() => this.inFlight.delete(write));
      this.inFlight.add(write);
    }
  }

  private async write(job: boolean): Promise<void> {
    const sentAt = performance.now();
    const url = `${this.origin}/organizations/${this.organizationId}/notes${job ? '?job=1' : ''}`;
    const { statusCode, body } = await request(url, { method: 'POST' });
    if (statusCode !== 200) throw new Error(`${url} answered ${statusCode}: ${await body.text()}`);
    const { id } = (await body.json()) as { id: string };
    this.writes.push({ id, job, sentAt, acknowledgedAt: performance.now() });
  }
}
