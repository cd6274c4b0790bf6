import pLimit from 'p-limit';
import { cronEntries } from './cron';
import { MIDDLEWARE, PRELUDE } from './layout';
import { JobList } from './lists';
import { liveProcesses, runningJobs } from './processes';
import { SortedSet } from './sets';
import type { Found, Sieve } from './sieve';

/** Reliable fetch names a list for its queue and its process, host:pid:nonce. Any other name counts as alive. */
const WORKING = /^working:queue:(.+):([^:]+:\d+:[^:]+)$/s;

/** Nothing lists working lists or cron namespaces, and a job can be put back on a queue that is not listed. */
const DISCOVER = `${PRELUDE}
-- The nearest that one pattern comes to cron*, queue* or working*.
local page = call('SCAN', input.cursor, 'MATCH', '[cqw][rou][oer]*', 'COUNT', 2000)
local keys = {}
for _, key in ipairs(page[2]) do
  local wanted = (key:find('^queue:') or key:find('^working:queue:')) and 'list' or key:find('^cron_jobs') and 'set'
  if wanted and call('TYPE', key).ok == wanted then keys[#keys + 1] = key end
end
return { page[1], keys }
`;

/** The jobs that matter to one organization's drain. */
export class Census {
  private readonly schedule: SortedSet;
  private readonly retry: SortedSet;
  private readonly dead: SortedSet;
  private readonly queues = new Map<string, JobList>();
  private lastFailure?: string | null;
  private readonly inTurn = pLimit(1);

  constructor(private readonly sieve: Sieve) {
    this.schedule = new SortedSet(sieve, 'schedule');
    this.retry = new SortedSet(sieve, 'retry');
    this.dead = new SortedSet(sieve, 'dead');
  }

  take(): Promise<Found[]> {
    return this.inTurn(() => this.look());
  }

  /** Looks in the order in which jobs travel, and on round to where it began, so that none slips behind it. */
  private async look(): Promise<Found[]> {
    const { sieve } = this;
    const processes = await liveProcesses(sieve.redis);
    const indexed = processes.length > 0 && processes.every(({ announced }) => announced);
    const looks = [runningJobs(sieve, processes), ...(await this.later(indexed))];

    const listed = new Set(await sieve.redis.use((client) => client.smembers('queues')));
    looks.push(...(await Promise.all([...listed].map((queue) => this.queued(queue)))));
    for (const key of await this.discover()) {
      const queue = key.slice('queue:'.length);
      if (key.startsWith('cron_jobs')) looks.push(await cronEntries(sieve, key));
      else if (key.startsWith('working:')) looks.push(await this.working(key));
      else if (!listed.has(queue)) looks.push(await this.queued(queue));
    }
    looks.push(runningJobs(sieve, await liveProcesses(sieve.redis)), ...(await this.later(true)));
    return [...latest(looks), ...(await this.dead.readChanged())];
  }

  private async later(changedOnly: boolean): Promise<Found[][]> {
    const { redis, organizationId } = this.sieve;
    const failure = await redis.use((client) => client.get(MIDDLEWARE.failed + organizationId));
    const found = [
      await (changedOnly && failure === this.lastFailure ? this.retry.readChanged() : this.retry.readAll()),
      await (changedOnly ? this.schedule.readChanged() : this.schedule.readAll()),
    ];
    this.lastFailure = failure;
    return found;
  }

  private queued(queue: string): Promise<Found[]> {
    const list = this.queues.get(queue) ?? new JobList(this.sieve, `queue:${queue}`, queue);
    this.queues.set(queue, list);
    return list.read('queued');
  }

  /** A dead process's jobs wait there to be queued again, so they can be carried. */
  private async working(key: string): Promise<Found[]> {
    const [, queue = key, identity] = WORKING.exec(key) ?? [];
    const heartbeat = `reliable-fetcher-heartbeat-${identity?.replaceAll(':', '-')}`;
    const alive = !identity || (await this.sieve.redis.use((client) => client.exists(identity, heartbeat)));
    return new JobList(this.sieve, key, queue).read(alive ? 'running' : 'queued');
  }

  private async discover(): Promise<Set<string>> {
    const found = new Set<string>();
    let cursor = '0';
    do {
      const [next, keys] = await this.sieve.redis.script<[string, string[]]>(DISCOVER, { cursor });
      for (const key of keys) found.add(key);
      cursor = next;
    } while (cursor !== '0');
    return found;
  }
}

/** Each job once, where it was last seen. */
function latest(looks: Found[][]): Found[] {
  const byId = new Map<unknown, Found>();
  for (const job of looks.flat()) {
    const { stored, id } = job;
    byId.set(stored?.type === 'cron' ? stored.key : id || stored?.payload || job, job);
  }
  return [...byId.values()];
}
