import type { Socket } from 'node:net';
import { Client, DatabaseError, type ClientBase } from 'pg';

const TICK_MS = 2000;
const CONNECT_MS = 3000;

/** What pg knows of a connection, and its types leave out. */
type Wire = ClientBase & { processID: number; readyForQuery: boolean; connection: { stream: Socket } };

/** A connection in use, as the watchdog sees it. */
export class Watched {
  /** The other end of a stream. Either end may rightly wait for the other, but never both. */
  partner?: Watched;
  #bytes = -1;
  #stalls = 0;
  readonly #wire: Wire;

  constructor(client: ClientBase) {
    this.#wire = client as Wire;
  }

  get pid(): number {
    return this.#wire.processID;
  }

  /** Whether we and the server have each been waiting for the other, at this tick and the one before. */
  isDeadlocked(working: Set<number>): boolean {
    const { connection, readyForQuery } = this.#wire;
    const bytes = connection.stream.bytesRead + connection.stream.bytesWritten;
    this.#stalls = readyForQuery || bytes !== this.#bytes || working.has(this.pid) ? 0 : this.#stalls + 1;
    this.#bytes = bytes;
    const { partner } = this;
    return this.#stalls >= 2 && (!partner || partner.#wire.readyForQuery || partner.#stalls >= 2);
  }
}

interface Knock {
  /** Why there was no answer. */
  silence?: unknown;
  /** Our sessions that are not waiting for us. Unknown behind a pooler, which hides their process ids. */
  working?: Set<number>;
}

/** Tells a slow query from a server or a connection gone silent, which no timeout could, by asking on a new one. */
export class Watchdog {
  #knocking?: Promise<Knock>;

  constructor(private readonly url: string) {}

  /** Calls `onSilence` if the connection dies before the returned function is called. */
  watch(watched: Watched, onSilence: (cause: unknown) => void): () => void {
    let watching = true;
    const tick = async (): Promise<void> => {
      const { silence, working } = await (this.#knocking ??= this.#knock().finally(
        () => (this.#knocking = undefined),
      ));
      if (!watching) return;
      if (silence) return onSilence(silence);
      if (!working || !watched.isDeadlocked(working)) return;
      onSilence(new Error('the connection has gone silent'));
      // The server would never hear that we have left, and would keep the session's locks.
      await this.#knock(watched.pid);
    };
    const timer = setInterval(() => void tick(), TICK_MS);
    return () => {
      watching = false;
      clearInterval(timer);
    };
  }

  async #knock(abandoned?: number): Promise<Knock> {
    const client = new Client({
      connectionString: this.url,
      connectionTimeoutMillis: CONNECT_MS,
      query_timeout: CONNECT_MS,
    });
    try {
      await client.on('error', () => {}).connect();
      const { rows } = await client.query<{ own: number; working: number[] }>(
        `select pg_backend_pid() as own, pg_terminate_backend($1), array(
           select pid from pg_stat_activity where usename = session_user and wait_event_type is distinct from 'Client') as working`,
        [abandoned],
      );
      return rows[0]?.own === (client as unknown as Wire).processID
        ? { working: new Set(rows[0].working) }
        : {};
    } catch (error) {
      // A refusal, such as for too many connections, is an answer.
      return error instanceof DatabaseError ? {} : { silence: error };
    } finally {
      void client.end();
    }
  }
}
