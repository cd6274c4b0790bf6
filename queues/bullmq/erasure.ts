import type { BullmqConfig } from '../../domain/config';
import { idAt } from '../payload';
import { escapeGlob, type RedisConnection } from '../redis';
import { DESCRIBE, type Described, ERASE, FIND, type Found, type Outcome } from './erase-scripts';
import { BATCH, nextPageSize } from './read-scripts';

/** Where a job lists its children, how to page through that, and how many entries a child takes. */
const CHILDREN = [
  ['dependencies', 'sscan', 1],
  ['processed', 'hscan', 2],
  ['failed', 'hscan', 2],
  ['unsuccessful', 'zscan', 2],
] as const;

/** One pass that removes an organization's jobs, and those of their descendants that name no organization. */
export class Erasure {
  private erased = 0;
  private held = 0;
  private firstHeld?: string;

  constructor(
    private readonly redis: RedisConnection,
    private readonly config: BullmqConfig,
    private readonly organizationId: string,
    private readonly dryRun: boolean,
  ) {}

  async run(queues: string[]): Promise<number> {
    const { prefix, organizationAt } = this.config;
    const { organizationId } = this;
    const search = {
      queues,
      match: `${escapeGlob(prefix)}:*`,
      path: organizationAt.split('.'),
      organizationId,
    };
    let cursor = '0';
    let count = 20;
    do {
      const [candidates, next, spent] = await this.script<Found>(FIND, { ...search, cursor, count });
      for (const [key, data] of candidates) {
        if (this.ownerOf(data) !== organizationId) continue;
        const job = await this.describe(key);
        if (job && this.ownerOf(job[1]) === organizationId) await this.erase(key, job);
      }
      cursor = next;
      count = nextPageSize(count, spent);
    } while (cursor !== '0');
    if (this.held > 0) {
      throw new Error(
        `Jobs that are not organization ${organizationId}'s depend on ${this.held} of its BullMQ jobs, ` +
          `such as ${JSON.stringify(this.firstHeld)}; let those finish, or remove them, and try again`,
      );
    }
    return this.erased;
  }

  /** False if the job stays. */
  private async erase(key: string, job: Described): Promise<boolean> {
    const [digest, , , dependents, hasChildren] = job;
    if (await this.othersDependOn(job)) {
      this.held++;
      this.firstHeld ??= key;
      return false;
    }
    // Children first: without their parent, nothing would tell a later pass whose they are.
    if (hasChildren && !(await this.eraseUnnamedChildren(key))) return false;
    const { dryRun } = this;
    const outcome = await this.script<Outcome>(ERASE, { key, digest, dependents: dependents.length, dryRun });
    if (outcome === 'erased') this.erased++;
    return outcome !== 'stays';
  }

  /** False if one of them stays. */
  private async eraseUnnamedChildren(parent: string): Promise<boolean> {
    let all = true;
    for await (const key of this.childrenOf(parent)) {
      if (!key.startsWith(`${this.config.prefix}:`)) continue;
      const child = await this.describe(key);
      if (child?.[2] !== parent || this.ownerOf(child[1]) !== undefined) continue;
      if (!(await this.erase(key, child))) all = false;
    }
    return all;
  }

  private async *childrenOf(parent: string): AsyncIterable<string> {
    for (const [suffix, scan, width] of CHILDREN) {
      let cursor = '0';
      do {
        const [next, entries] = await this.redis.use((client) =>
          client[scan](`${parent}:${suffix}`, cursor, 'COUNT', BATCH),
        );
        yield* entries.filter((_, index) => index % width === 0);
        cursor = next;
      } while (cursor !== '0');
    }
  }

  /** Whether anything that will stay waits for this job, directly or through others. */
  private async othersDependOn([, , , dependents]: Described): Promise<boolean> {
    const keys = new Set(dependents);
    for (const key of keys) {
      const dependent = await this.describe(key);
      // A scheduler with no data has no description, and is nobody's.
      if (!dependent || !key.startsWith(`${this.config.prefix}:`)) return true;
      if ((await this.inheritedOwnerOf(dependent)) !== this.organizationId) return true;
      for (const next of dependent[3]) keys.add(next);
    }
    return false;
  }

  /** The organization that a job names or, failing that, its nearest ancestor does. */
  private async inheritedOwnerOf(start: Described): Promise<string | undefined> {
    const seen = new Set<string>();
    for (let job: Described | null = start; job;) {
      const [, data, parent]: Described = job;
      const owner = this.ownerOf(data);
      if (owner !== undefined || !parent || seen.has(parent)) return owner;
      seen.add(parent);
      job = await this.describe(parent);
    }
    return undefined;
  }

  private ownerOf(data: string): string | undefined {
    return idAt(data, this.config.organizationAt);
  }

  private describe(key: string): Promise<Described | null> {
    return this.script(DESCRIBE, { key });
  }

  private script<T>(source: string, input: object): Promise<T> {
    return this.redis.script<T>(source, { ...input, prefix: this.config.prefix });
  }
}
