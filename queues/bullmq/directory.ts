import type { Redis } from 'ioredis';
import { escapeGlob, type RedisConnection, RedisError } from '../redis';

/** Tracking costs Redis a message for every write, so it stops when nobody is reading. */
const IDLE_MS = 5 * 60_000;

/**
 * The names of the queues under a prefix. BullMQ keeps no list of them, and finding their `meta` keys walks
 * the whole keyspace. So this walks it once, and has Redis announce the keys written from then on.
 */
export class QueueDirectory {
  private readonly names = new Set<string>();
  private readonly announcements: RedisConnection;
  /** The client that has been told of every write since the last walk began. */
  private listener?: Promise<Redis | undefined>;
  private idle?: NodeJS.Timeout;

  constructor(
    private readonly redis: RedisConnection,
    private readonly prefix: string,
  ) {
    this.announcements = redis.another();
  }

  /** Includes every queue that existed when the call began. */
  async list(): Promise<string[]> {
    clearTimeout(this.idle);
    this.idle = setTimeout(() => this.announcements.disconnect(), IDLE_MS).unref();
    const listener = this.listener;
    if (!(await this.isCurrent(listener))) {
      // Callers that find the same listener dead share its replacement.
      if (this.listener === listener) this.listener = this.listenAndWalk();
      await this.listener;
      if (!(await this.isCurrent(this.listener))) await this.walk();
    }
    return [...this.names];
  }

  close(): void {
    clearTimeout(this.idle);
    this.announcements.close();
  }

  private async isCurrent(listener?: Promise<Redis | undefined>): Promise<boolean> {
    try {
      const client = await listener;
      // Redis announces at the end of an event loop turn, so possibly after the first answer.
      await client?.ping();
      await client?.ping();
      return client !== undefined;
    } catch {
      return false;
    }
  }

  private async listenAndWalk(): Promise<Redis | undefined> {
    this.announcements.disconnect();
    let listener: Redis;
    try {
      listener = await this.announcements.use((client) => this.listen(client));
    } catch (error) {
      if (!(error instanceof RedisError && error.refused)) throw error;
      // Some hosted servers forbid tracking. There every listing walks the keyspace.
      this.announcements.disconnect();
      return undefined;
    }
    await this.walk();
    return listener;
  }

  private async listen(client: Redis): Promise<Redis> {
    client.on('messageBuffer', (_channel: Buffer, keys: unknown) => {
      if (Array.isArray(keys)) for (const key of keys) this.note(String(key));
    });
    const id = await client.client('ID');
    await client.call('CLIENT', 'TRACKING', 'ON', 'REDIRECT', id, 'BCAST', 'PREFIX', `${this.prefix}:`);
    await client.subscribe('__redis__:invalidate');
    return client;
  }

  private async walk(): Promise<void> {
    const match = `${escapeGlob(this.prefix)}:*:meta`;
    await this.redis.use(async (client) => {
      for await (const keys of client.scanStream({ match, count: 5000 }) as AsyncIterable<string[]>) {
        for (const key of keys) this.note(key);
      }
    });
  }

  private note(key: string): void {
    const name = /^([^:]+):meta$/.exec(key.slice(this.prefix.length + 1))?.[1];
    if (name) this.names.add(name);
  }
}
