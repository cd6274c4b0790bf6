import { Client, DatabaseError } from 'pg';

const SLOW_MS = 2000;
const CONNECT_MS = 3000;

/** Tells a server that has gone silent from a slow query, which no timeout could, by trying a new connection. */
export class Watchdog {
  #probe?: Promise<unknown>;

  constructor(private readonly url: string) {}

  /** Calls `onSilence` if the server stops answering before the returned function is called. */
  watch(onSilence: (cause: unknown) => void): () => void {
    let watching = true;
    const timer = setInterval(() => {
      this.#probe ??= this.#knock().finally(() => (this.#probe = undefined));
      void this.#probe.then((cause) => cause && watching && onSilence(cause));
    }, SLOW_MS);
    return () => {
      watching = false;
      clearInterval(timer);
    };
  }

  /** Returns why there was no answer. A refusal, such as for too many connections, is an answer. */
  async #knock(): Promise<unknown> {
    const client = new Client({ connectionString: this.url, connectionTimeoutMillis: CONNECT_MS });
    try {
      await client.on('error', () => {}).connect();
      return undefined;
    } catch (error) {
      return error instanceof DatabaseError ? undefined : error;
    } finally {
      void client.end();
    }
  }
}
