import { DESCRIBE, type Described, ERASE, FIND, type Found, type Outcome } from './erase-scripts';
import { BATCH } from './read-scripts';
import type { Search } from './search';

interface Job {
  digest: string;
  owner?: string;
  parent: string | null;
  dependents: string[];
  hasChildren: boolean;
}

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
    private readonly search: Search,
    private readonly dryRun: boolean,
  ) {}

  async run(queues: string[]): Promise<number> {
    const { organizationId } = this.search;
    for await (const page of this.search.pages<Found>(FIND, queues)) {
      for (const [key, data] of page) {
        if (this.search.ownerOf(data) !== organizationId) continue;
        const job = await this.describe(key);
        if (job?.owner === organizationId) await this.erase(key, job);
      }
    }
    if (this.held > 0) {
      throw new Error(
        `Jobs that are not organization ${organizationId}'s depend on ${this.held} of its BullMQ jobs, ` +
          `such as ${JSON.stringify(this.firstHeld)}; let those finish, or remove them, and try again`,
      );
    }
    return this.erased;
  }

  /** False if the job stays. */
  private async erase(key: string, { digest, dependents, hasChildren }: Job): Promise<boolean> {
    if (await this.othersAmong(dependents)) {
      this.held++;
      this.firstHeld ??= key;
      return false;
    }
    // Children first: without their parent, nothing would tell a later pass whose they are.
    if (hasChildren && !(await this.eraseUnnamedChildren(key))) return false;
    const input = { key, digest, dependents: dependents.length, dryRun: this.dryRun };
    const outcome = await this.search.run<Outcome>(ERASE, input);
    if (outcome === 'erased') this.erased++;
    return outcome !== 'stays';
  }

  /** False if one of them stays. */
  private async eraseUnnamedChildren(parent: string): Promise<boolean> {
    let all = true;
    for await (const key of this.childrenOf(parent)) {
      const child = await this.describe(key);
      if (child?.parent !== parent || child.owner !== undefined) continue;
      if (!(await this.erase(key, child))) all = false;
    }
    return all;
  }

  private async *childrenOf(parent: string): AsyncIterable<string> {
    for (const [suffix, scan, width] of CHILDREN) {
      let cursor = '0';
      do {
        const [next, entries] = await this.search.redis.use((client) =>
          client[scan](`${parent}:${suffix}`, cursor, 'COUNT', BATCH),
        );
        yield* entries.filter((_, index) => index % width === 0);
        cursor = next;
      } while (cursor !== '0');
    }
  }

  /** Whether anything that will stay is among a job's dependents, or among theirs. */
  private async othersAmong(dependents: string[]): Promise<boolean> {
    const keys = new Set(dependents);
    for (const key of keys) {
      const dependent = await this.describe(key);
      // A scheduler with no data has no description, and is nobody's.
      if (!dependent) return true;
      if ((await this.inheritedOwnerOf(dependent)) !== this.search.organizationId) return true;
      for (const next of dependent.dependents) keys.add(next);
    }
    return false;
  }

  /** The organization that a job names or, failing that, its nearest ancestor does. */
  private async inheritedOwnerOf(start: Job): Promise<string | undefined> {
    const seen = new Set<string>();
    for (let job: Job | undefined = start; job;) {
      const { owner, parent }: Job = job;
      if (owner !== undefined || !parent || seen.has(parent)) return owner;
      seen.add(parent);
      job = await this.describe(parent);
    }
    return undefined;
  }

  /** Nothing if the job is gone, or is under another prefix. */
  private async describe(key: string): Promise<Job | undefined> {
    if (!key.startsWith(`${this.search.config.prefix}:`)) return undefined;
    const described = await this.search.run<Described | null>(DESCRIBE, { key });
    if (!described) return undefined;
    const [digest, data, parent, dependents, hasChildren] = described;
    return { digest, owner: this.search.ownerOf(data), parent, dependents, hasChildren: hasChildren > 0 };
  }
}
