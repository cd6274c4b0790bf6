import { isAmong, type JobKind } from '../../domain/blockers';
import type { BullmqConfig } from '../../domain/config';
import { idAt } from '../payload';
import { RedisConnection } from '../redis';
import type { CarriedJob, JobStore, JobWatch } from '../store';
import { type SeenJob, tally } from '../tally';
import { type Bundle, readdress } from './bundle';
import { ENQUEUE, EXPORT, type Exported, type Member, REMOVE, type Taken } from './carry-scripts';
import { Census } from './census';
import { QueueDirectory } from './directory';
import { Erasure } from './erasure';
import { Search } from './search';

const byNumber = new Intl.Collator('en', { numeric: true });

/** Works on BullMQ's keys directly: its API cannot check and remove at once, nor add a job as it was. */
export class BullmqStore implements JobStore {
  private readonly redis: RedisConnection;
  private readonly directory: QueueDirectory;

  constructor(
    private readonly cell: string,
    private readonly config: BullmqConfig,
  ) {
    this.redis = new RedisConnection(cell, config);
    this.directory = new QueueDirectory(this.redis, config.prefix);
  }

  watch(organizationId: string): JobWatch {
    const search = new Search(this.redis, this.config, organizationId);
    const census = new Census(search, this.directory);
    return {
      read: async () => tally(await census.take()),
      export: (kinds) => this.export(search, census, kinds),
    };
  }

  async remove({ key, queue, id, body }: CarriedJob): Promise<boolean> {
    const { cell, prefix, digest } = JSON.parse(body) as Bundle;
    if (cell !== this.cell || prefix !== this.config.prefix) return false;
    return (await this.redis.script<number>(REMOVE, { prefix, key, queue, id, digest })) === 1;
  }

  async enqueue({ key, body }: CarriedJob): Promise<void> {
    const bundle = JSON.parse(body) as Bundle;
    const { prefix, organizationAt } = this.config;
    const displaced = new Set<Member>();
    for (;;) {
      const members = readdress(bundle, { key, cell: this.cell, prefix, displaced });
      const taken = await this.redis.script<Taken>(ENQUEUE, { prefix, key, members });
      if (taken.length === 0) return;
      const before = displaced.size;
      for (const [index, data] of taken) {
        const member = bundle.members[index]!;
        if (member.state === 'repeat' && idAt(data ?? '', organizationAt) === bundle.organizationId) {
          // The organization has set this scheduler up here since, and that version is the newer.
          await this.redis.script(ENQUEUE, { prefix, key, members: [] });
          return;
        }
        displaced.add(member);
      }
      // Only this job can have an id made from its key: it came earlier, and its marker has expired.
      if (displaced.size === before) return;
    }
  }

  async erase(organizationId: string, { dryRun } = { dryRun: false }): Promise<number> {
    const search = new Search(this.redis, this.config, organizationId);
    return new Erasure(search, dryRun).run(await this.directory.list());
  }

  close(): Promise<void> {
    this.directory.close();
    this.redis.close();
    return Promise.resolve();
  }

  private async *export(
    search: Search,
    census: Census,
    kinds: readonly JobKind[],
  ): AsyncIterable<CarriedJob> {
    const { organizationId } = search;
    const { prefix } = this.config;
    const waiting = (await census.take()).filter(({ kind }) => isAmong(kind, kinds));
    const exported = new Set<string>();
    for (const { queue, id } of waiting.sort(oldestFirst)) {
      if (exported.has(`${queue}:${id}`)) continue;
      const found = await this.redis.script<Exported | null>(EXPORT, { prefix, cell: this.cell, queue, id });
      if (!found) continue;
      const [key, digest, encoded] = found;
      const members = encoded.map(([json, logs, dependencies]) => ({
        ...(JSON.parse(json) as Member),
        logs,
        dependencies,
      })) as Bundle['members'];
      for (const member of members) exported.add(`${member.queue}:${member.id}`);

      // A member that names no organization goes with its flow. One that names another holds it here.
      const owners = new Set(
        members.flatMap(({ fields, duplicate }) =>
          [fields.data, duplicate?.data].map((data) => search.ownerOf(data)),
        ),
      );
      owners.delete(undefined);
      if (owners.size !== 1 || !owners.has(organizationId)) continue;

      const [root] = members;
      const bundle: Bundle = { cell: this.cell, prefix, organizationId, digest, members };
      yield {
        key,
        queue: root.queue,
        id: root.id,
        worker: root.fields.name ?? '',
        body: JSON.stringify(bundle),
      };
    }
  }
}

/** Jobs enqueued in this order keep their turns. */
function oldestFirst(a: SeenJob, b: SeenJob): number {
  return (a.createdAt ?? 0) - (b.createdAt ?? 0) || byNumber.compare(a.id, b.id);
}
