import { setInterval } from 'node:timers/promises';
import { one, quoteText, type Database, type Session } from '../postgres';

/** An attempt at one step of an operation, in one cell. */
export interface Work {
  cell: Database;
  operationId: string;
  organizationId: string;
  signal: AbortSignal;
  /** It is rate-limited, and so uses one process at a time. */
  gentle?: boolean;
}

const SETTINGS = {
  // A value's text must not depend on the cell that printed it.
  timezone: 'UTC',
  datestyle: 'iso, mdy',
  intervalstyle: 'postgres',
  extra_float_digits: '3',
  bytea_output: 'hex',
  lc_monetary: 'C',
  xmloption: 'content',
  // Fail, where a policy would otherwise hide rows from the copy and the checksum alike.
  row_security: 'off',
  synchronous_commit: 'on',
  statement_timeout: '0',
  idle_in_transaction_session_timeout: '0',
  jit: 'off',
  work_mem: '32MB',
  cursor_tuple_fraction: '1',
};

// The first change to a page after a checkpoint logs all of it, and those pages are most of a deletion's WAL.
// An operator's own choice of the setting stands.
const COMPRESS_WAL = `select set_config(name, 'lz4', true) from pg_settings
  where name = 'wal_compression' and source = 'default' and 'lz4' = any (enumvals) and has_parameter_privilege(name, 'set')`;

function sessionName(operationId: string): string {
  return `cellwright ${operationId}`;
}

function begin(work: Work, mode: string, extra: Record<string, string> = {}): string {
  const settings = Object.entries({
    ...SETTINGS,
    application_name: sessionName(work.operationId),
    ...(work.gentle && { max_parallel_workers_per_gather: '0' }),
    ...extra,
  }).map(([name, value]) => `set_config('${name}', ${quoteText(value)}, true)`);
  return `begin isolation level ${mode}; select ${settings.join(', ')}`;
}

/** Reads tenant rows as of one moment: that of `snapshot`, if given. */
export function reading<T>(work: Work, read: (tx: Session) => Promise<T>, snapshot?: string): Promise<T> {
  const mode = `repeatable read${snapshot ? `; set transaction snapshot ${quoteText(snapshot)}` : ''}`;
  return work.cell.transaction(read, { begin: begin(work, mode), signal: work.signal });
}

/** Writes tenant rows past the fence, with the application's triggers off, and marked for change feeds. */
export function writing<T>(work: Work, write: (tx: Session) => Promise<T>): Promise<T> {
  const start = begin(work, 'read committed', {
    session_replication_role: 'replica',
    'cellwright.mover': 'on',
  });
  const mark = `pg_logical_emit_message(true, 'cellwright', ${quoteText(work.organizationId)})`;
  return work.cell.transaction(write, { begin: `${start}, ${mark}; ${COMPRESS_WAL}`, signal: work.signal });
}

/** Lends a snapshot to several transactions. Its keeper touches no table, so it holds up no migration. */
export function withSnapshot<T>(work: Work, use: (snapshot: string) => Promise<T>): Promise<T> {
  return reading(work, async (tx) => {
    const { snapshot } = await one<{ snapshot: string }>(tx, 'select pg_export_snapshot() as snapshot');
    return use(snapshot);
  });
}

const OUR_SESSIONS = 'pg_stat_activity a where a.application_name = $1 and a.datname = current_database()';

/** Ends the transactions of an operation's earlier attempts, whose worker may have stalled holding locks. */
export async function evict({ cell, operationId }: Pick<Work, 'cell' | 'operationId'>): Promise<void> {
  await cell.rows(`select pg_terminate_backend(a.pid) from ${OUR_SESSIONS}`, [sessionName(operationId)]);
}

const YIELD_CHECK_MS = 100;

/** Runs long work, and ends it if a migration queues behind it: every tenant's writes would queue behind that. */
export async function yieldingToDdl<T>(works: Work[], run: () => Promise<T>): Promise<T> {
  const finished = new AbortController();
  const watch = async ({ cell, operationId }: Work): Promise<void> => {
    for await (const _ of setInterval(YIELD_CHECK_MS, null, { signal: finished.signal })) {
      await cell.rows(
        `select pg_terminate_backend(a.pid) from ${OUR_SESSIONS} and a.pid in (
           select unnest(pg_blocking_pids(pid)) from pg_locks
           where not granted and locktype = 'relation' and waitstart < now() - interval '50ms')`,
        [sessionName(operationId)],
      );
    }
  };
  try {
    // Work that has lost its watcher must not go on.
    return await Promise.race([run(), ...works.map((work) => watch(work) as Promise<never>)]);
  } finally {
    finished.abort();
  }
}

const BATCH_ROWS = 10_000;
let cursors = 0;

/** Hands a query's rows to `test` as JSON arrays, unparsed, until it is true of one of them. */
export async function anyBatch(
  tx: Session,
  query: string,
  test: (json: string) => Promise<boolean>,
): Promise<boolean> {
  const cursor = `batches_${cursors++}`; // A test may run another.
  await tx.run(`declare ${cursor} cursor for select to_jsonb(found.*)::text as json from (${query}) found`);
  let rows: { json: string }[];
  let found: boolean;
  do {
    rows = await tx.rows(`fetch ${BATCH_ROWS} from ${cursor}`);
    found = rows.length > 0 && (await test(`[${rows.map((row) => row.json).join(',')}]`));
  } while (!found && rows.length === BATCH_ROWS);
  await tx.run(`close ${cursor}`);
  return found;
}
