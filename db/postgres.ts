import { DatabaseError, Pool, type PoolClient, type QueryResultRow } from 'pg';
import { Watchdog, Watched } from './watchdog';

export { escapeIdentifier as quoteName, escapeLiteral as quoteText } from 'pg';

/** Connecting failed. The message names the database, and never holds its URL. */
export class Unreachable extends Error {
  constructor(what: string, cause: unknown) {
    const reason = cause instanceof AggregateError ? (cause.errors[0] as unknown) : cause;
    super(`Cannot reach ${what}: ${reason instanceof Error ? reason.message : 'no answer'}.`, { cause });
    this.name = 'Unreachable';
  }
}

export interface TransactionOptions {
  /** Starts with BEGIN. Settings in it must be local, or a pooler would pass them on to the application. */
  begin?: string;
  /** Drops the connection, which also ends a statement or stream under way. */
  signal?: AbortSignal;
}

/** A pool that knows its name, for error messages. */
export class Database {
  readonly #pool: Pool;
  readonly #watchdog: Watchdog;

  constructor(
    readonly label: string,
    url: string,
  ) {
    this.#pool = new Pool({
      connectionString: url,
      application_name: 'cellwright',
      max: 30,
      connectionTimeoutMillis: 3000,
      idleTimeoutMillis: 60_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 5000,
    });
    this.#watchdog = new Watchdog(url);
    // A broken connection also fails its next query. Unheard, the event would end the process.
    this.#pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  async connect(): Promise<PoolClient> {
    try {
      return await this.#pool.connect();
    } catch (error) {
      throw new Unreachable(this.label, error);
    }
  }

  async rows<Row extends QueryResultRow>(text: string, values?: unknown[]): Promise<Row[]> {
    return this.#borrow((session) => session.rows<Row>(text, values));
  }

  async transaction<T>(work: (tx: Session) => Promise<T>, options: TransactionOptions = {}): Promise<T> {
    return this.#borrow(async (tx) => {
      await tx.run(options.begin ?? 'begin isolation level read committed');
      const result = await work(tx);
      await tx.run('commit');
      return result;
    }, options.signal);
  }

  async close(): Promise<void> {
    await this.#pool.end();
  }

  async #borrow<T>(work: (session: Session) => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    const client = await this.connect();
    const drop = (): void => void client.connection.stream.destroy();
    signal?.addEventListener('abort', drop);
    const session = new Session(client);
    const unwatch = this.#watchdog.watch(session.watched, (cause) =>
      client.connection.stream.destroy(new Unreachable(this.label, cause)),
    );
    try {
      const result = await work(session);
      client.release();
      return result;
    } catch (error) {
      // Closing rolls back in any state, even halfway through a COPY, and cannot hang.
      client.release(true);
      throw error;
    } finally {
      unwatch();
      signal?.removeEventListener('abort', drop);
    }
  }
}

export class Session {
  readonly watched: Watched;

  constructor(readonly client: PoolClient) {
    this.watched = new Watched(client);
  }

  async rows<Row extends QueryResultRow>(text: string, values?: unknown[]): Promise<Row[]> {
    return (await this.client.query<Row>(text, values)).rows;
  }

  /** Returns how many rows the statement touched. */
  async run(text: string, values?: unknown[]): Promise<number> {
    return (await this.client.query(text, values)).rowCount ?? 0;
  }
}

export type Reader = Pick<Session, 'rows'>;

/** For a query that always returns a row. */
export async function one<Row extends QueryResultRow>(
  db: Reader,
  text: string,
  values?: unknown[],
): Promise<Row> {
  const [row] = await db.rows<Row>(text, values);
  if (!row) throw new Error('A query that must return a row returned none.');
  return row;
}

export async function exists(db: Reader, query: string, values?: unknown[]): Promise<boolean> {
  return (await one<{ exists: boolean }>(db, `select exists (${query})`, values)).exists;
}

/** For a search that should find nothing. EXISTS would be planned for an early hit, and take twice as long. */
export async function findsAny(db: Reader, query: string, values?: unknown[]): Promise<boolean> {
  return (await one<{ any: boolean }>(db, `select count(*) > 0 as any from (${query}) found`, values)).any;
}

/** A timestamp as the API shows it. */
export function isoTime(column: string): string {
  return `to_char(${column} at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
}

export const SQLSTATE = {
  uniqueViolation: '23505',
  undefinedTable: '42P01',
  lockNotAvailable: '55P03',
  fenced: 'CW001',
  deadlock: '40P01',
  noPrivilege: '42501',
  canceled: '57014',
} as const;

export function hasCode(error: unknown, ...codes: string[]): error is DatabaseError {
  return error instanceof DatabaseError && codes.some((code) => error.code?.startsWith(code));
}
