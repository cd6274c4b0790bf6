import { Redis } from 'ioredis';
import type { QueueConfig } from '../domain/config';

/** Far above any command of ours, and short enough that a frozen organization is not left waiting. */
const TIMEOUT_MS = 3000;

/** Redis did not do what was asked. It keeps no cause: the client's errors quote passwords and payloads. */
export class RedisError extends Error {
  override name = 'RedisError';

  constructor(
    message: string,
    /** The server was reached, and said no. */
    readonly refused = false,
  ) {
    super(message);
  }
}

/** A connection that opens when needed and never replays a command: a call succeeds or fails promptly. */
export class RedisConnection {
  private client?: Redis;
  private checked?: Promise<void>;
  private readonly failures = new WeakMap<Redis, Error>();
  private closed = false;

  constructor(
    private readonly cell: string,
    private readonly server: Pick<QueueConfig, 'url' | 'tls'>,
  ) {}

  async use<T>(work: (client: Redis) => Promise<T>): Promise<T> {
    const subject = `Redis of cell ${this.cell} (${new URL(this.server.url).host})`;
    if (this.closed) throw new RedisError(`The connection to ${subject} was closed`);
    if (!this.client || this.client.status === 'end') {
      this.client = this.connect();
      this.checked = requirePrimary(this.client);
    }
    const client = this.client;
    let usable = false;
    try {
      await this.checked;
      usable = true;
      return await work(client);
    } catch (error) {
      const { name, message } = this.failures.get(client) ?? (error as Error);
      const refused = name === 'ReplyError';
      // A socket that went silent may stay so for minutes, so the next call gets a new one.
      if (!(usable && refused) && this.client === client) this.disconnect();
      throw new RedisError(`${subject} failed: ${message.replace(/, with args .*/s, '') || name}`, refused);
    }
  }

  /** Runs a Lua script, which finds its input as JSON in ARGV[1]. */
  async script<T>(source: string, input: object): Promise<T> {
    return (await this.use((client) => client.eval(source, 0, JSON.stringify(input)))) as T;
  }

  /** A second connection to the same server. */
  another(): RedisConnection {
    return new RedisConnection(this.cell, this.server);
  }

  /** Drops the socket. The next call opens another. */
  disconnect(): void {
    this.client?.disconnect();
    this.client = undefined;
  }

  close(): void {
    this.closed = true;
    this.disconnect();
  }

  private connect(): Redis {
    const { url, tls } = this.server;
    const client = new Redis(url, {
      ...(tls && { tls: { ca: tls.ca, cert: tls.cert, key: tls.key, servername: tls.serverName } }),
      protocol: 2,
      connectionName: 'cellwright',
      connectTimeout: TIMEOUT_MS,
      commandTimeout: TIMEOUT_MS,
      disconnectTimeout: 0,
      retryStrategy: null,
    });
    client.on('error', (error: Error) => {
      this.failures.set(client, error);
      // After a failed SELECT the client would carry on in database 0, and find no jobs there.
      client.disconnect();
    });
    return client;
  }
}

/** One node of a cluster, or a replica, would look drained while jobs wait elsewhere. */
async function requirePrimary(client: Redis): Promise<void> {
  const hello = (await client.call('HELLO', 2)) as unknown[];
  if (hello.includes('cluster') || hello.includes('replica')) {
    throw new Error('it is a replica or part of a cluster; name a standalone primary');
  }
}

/** Makes text match only itself in a SCAN pattern. */
export function escapeGlob(text: string): string {
  return text.replace(/[\\*?[\]]/g, '\\$&');
}
