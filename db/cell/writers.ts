import type { Blocker } from '../../domain/blockers';
import { exists, type Reader } from '../postgres';

/**
 * Which transactions to wait for. `own` wrote the organization's rows, or rows with no owner yet.
 * `possible` adds those that write many organizations, and may have been admitted before it had any gate.
 * `all` is every writer of tenant rows.
 */
export type Reach = 'own' | 'possible' | 'all';

export interface Writer {
  transaction: string;
  /** Null for a prepared transaction. */
  pid: number | null;
  /** Whether it is known to have written this very organization. */
  own: boolean;
  blocker: Blocker;
}

const HOLDERS = `
  select virtualtransaction as transaction, pid, bool_or(key = cellwright.organization_lock($1)) as own
  from pg_locks, lateral (select classid::bigint << 32 | objid::bigint as key) lock
  where locktype = 'advisory' and objsubid = 1
    and database = (select oid from pg_database where datname = current_database())
    and (key in (cellwright.organization_lock($1), cellwright.stray_lock())
      or $2 <> 'own' and key = cellwright.wide_lock()
      or $2 = 'all' and key >> 32 = cellwright.organization_lock($1) >> 32)
  group by 1, 2`;

export async function listWriters(cell: Reader, organizationId: string, reach: Reach): Promise<Writer[]> {
  const rows = await cell.rows<
    Omit<Writer, 'blocker'> & { name: string; gid: string | null; age: number | null }
  >(
    `select h.*, coalesce(nullif(a.application_name, ''), a.usename, p.owner) as name, p.gid,
       round(extract(epoch from now() - coalesce(a.xact_start, p.prepared)) * 1000)::float8 as age
     from (${HOLDERS}) h
     left join lateral (select * from pg_stat_activity where pid = h.pid offset 0) a on true
     left join lateral (
       select p.* from pg_prepared_xacts p join pg_locks l on l.transactionid = p.transaction
       where h.pid is null and l.virtualtransaction = h.transaction limit 1
     ) p on true`,
    [organizationId, reach],
  );
  return rows.map(({ name, gid, age, ...writer }) => ({
    ...writer,
    blocker: {
      kind: 'transaction',
      worker: name,
      id: gid ?? String(writer.pid),
      ageMs: age ?? undefined,
      detail: gid === null ? 'open transaction' : 'prepared transaction; COMMIT or ROLLBACK PREPARED ends it',
    },
  }));
}

/**
 * Returns a function that lists which of the writers open at its first call still are. Later writers have
 * seen the new gates, and waiting for those too would never end.
 */
export function watchWriters(cell: Reader, organizationId: string, reach: Reach): () => Promise<Writer[]> {
  let earlier: Set<string> | undefined;
  return async () => {
    const open = await listWriters(cell, organizationId, reach);
    const awaited = (earlier ??= new Set(open.map((writer) => writer.transaction)));
    // Preparing can give a transaction another name, so any prepared one may be one of them.
    return open.filter((writer) => awaited.has(writer.transaction) || writer.pid === null);
  };
}

/** Rolls back the organization's own open transactions. None of their writes has been acknowledged. */
export async function endWriters(cell: Reader, writers: Writer[]): Promise<Writer[]> {
  const ended = await cell.rows<{ transaction: string }>(
    `select transaction, pg_terminate_backend(pid) from (
       select distinct virtualtransaction as transaction, pid from pg_locks join pg_stat_activity using (pid)
       join pg_roles r on r.oid = usesysid
       where virtualtransaction = any ($1)
         and (current_setting('is_superuser')::boolean
           or not r.rolsuper and (pg_has_role(r.oid, 'usage') or pg_has_role('pg_signal_backend', 'usage')))
     ) allowed`,
    [writers.filter((writer) => writer.own).map((writer) => writer.transaction)],
  );
  return writers.filter((writer) => ended.some((row) => row.transaction === writer.transaction));
}

/** Whether a parent row has ever changed owner here. If so, a writer may hold the lock of a row's former owner. */
export function hasSeenHandover(cell: Reader): Promise<boolean> {
  return exists(cell, 'select from cellwright.latest_handover where last_value > 0');
}
