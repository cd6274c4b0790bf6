import { createHash } from 'node:crypto';
import { isAmong, type JobKind } from '../../domain/blockers';
import type { SidekiqConfig } from '../../domain/config';
import { RedisConnection } from '../redis';
import type { CarriedJob, JobStore, JobWatch } from '../store';
import { tally } from '../tally';
import { ENQUEUE, ERASE, JOURNEYS, REMOVE } from './carry-scripts';
import { Census } from './census';
import { MIDDLEWARE, type Stored } from './layout';
import { awaitHeartbeats } from './processes';
import { cronOwner, Sieve } from './sieve';

/** The body of a carried job. */
interface Parcel {
  cell: string;
  organizationId: string;
  stored: Stored;
  digest: string;
  journey: number;
}

const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');

/** Sidekiq 6 to 8, through its keys. */
export class SidekiqStore implements JobStore {
  private readonly redis: RedisConnection;

  constructor(
    private readonly cell: string,
    private readonly config: SidekiqConfig,
  ) {
    this.redis = new RedisConnection(cell, config);
  }

  watch(organizationId: string): JobWatch {
    const census = this.census(organizationId);
    return {
      read: async () => tally(await census.take()),
      gap: () => awaitHeartbeats(this.redis),
      export: (kinds) => this.export(census, organizationId, kinds),
    };
  }

  async remove({ key, id, body }: CarriedJob): Promise<boolean> {
    const parcel = JSON.parse(body) as Parcel;
    return parcel.cell === this.cell && (await this.redis.script(REMOVE, { ...parcel, key, id })) === 1;
  }

  async enqueue({ key, id, body }: CarriedJob): Promise<void> {
    const input = { ...(JSON.parse(body) as Parcel), key, id };
    const taken = await this.redis.script<(string | null)[] | null>(ENQUEUE, input);
    if (!taken || input.stored.type !== 'cron') return;

    // The organization's own entry of that name is the newer, and stays. Anybody else's makes ours take another.
    const owner = cronOwner(this.config, { message: taken[0] ?? '', args: taken[1] ?? '' });
    if (owner !== input.organizationId) {
      const suffix = `-moved-${key.slice(0, 12)}`;
      input.stored.key += suffix;
      input.stored.fields.name = id + suffix;
    }
    await this.redis.script(ENQUEUE, { ...input, yield: true });
  }

  async erase(organizationId: string, { dryRun } = { dryRun: false }): Promise<number> {
    let erased = 0;
    // A job can move between the look and the removal, so only a look that finds none ends this.
    for (;;) {
      const jobs = (await this.census(organizationId).take()).filter(({ stored }) => stored);
      if (dryRun) return jobs.length;
      if (jobs.length === 0) break;
      const before = erased;
      for (const { stored, id } of jobs) {
        erased += await this.redis.script<number>(ERASE, { organizationId, stored, id });
      }
      if (erased === before) throw new Error(`${jobs.length} Sidekiq jobs changed while being erased`);
    }
    const notes = [MIDDLEWARE.due, MIDDLEWARE.failed].map((prefix) => prefix + organizationId);
    await this.redis.use((client) => client.unlink(notes));
    return erased;
  }

  close(): Promise<void> {
    this.redis.close();
    return Promise.resolve();
  }

  private census(organizationId: string): Census {
    return new Census(new Sieve(this.redis, this.config, organizationId));
  }

  private async *export(
    census: Census,
    organizationId: string,
    kinds: readonly JobKind[],
  ): AsyncIterable<CarriedJob> {
    const { cell } = this;
    for (const { kind, queue, worker, id, stored } of await census.take()) {
      if (!stored || !isAmong(kind, kinds)) continue;
      const digest = digestOf(stored.type === 'cron' ? [stored.key, organizationId] : stored.payload);
      const journey = Number(await this.redis.use((client) => client.get(JOURNEYS + digest)));
      const parcel: Parcel = { cell, organizationId, stored, digest, journey };
      yield { key: digestOf(parcel), queue, worker, id, body: JSON.stringify(parcel) };
    }
  }
}
