import type { Database, Reader, Session } from '../postgres';
import { KEEPS_COPY } from './operations';

// The lock is the transaction's, so it ends with the process and passes through a pooler.
const BEGIN = `begin isolation level read committed; set local idle_in_transaction_session_timeout = 0;
  set local statement_timeout = 0; set local lock_timeout = 0;
  select pg_advisory_xact_lock(hashtextextended('cellwright install', 0))`;

/** Runs one install or uninstall at a time. */
export function inTurnToInstall<T>(control: Database, work: (tx: Session) => Promise<T>): Promise<T> {
  return control.transaction(work, { begin: BEGIN });
}

/** Until the transaction ends, no operation can start. */
export async function barOperations(tx: Session): Promise<void> {
  await tx.run('lock control.operations, control.registry_claims in share mode');
}

/** What relies on the fences, each with the way to end it. */
export async function fenceUsers(control: Reader): Promise<string[]> {
  const rows = await control.rows<{ problem: string }>(`
    select format('%s %s is under way; let it finish, or abort it.', kind, id) as problem
      from control.operations where finished_at is null
    union all select format('organization %s is held for %s; thaw it.', organization_id, reason) from control.holds
    union all select format('organization %s has the registry namespace %s; delete it, and wait for its purge.', organization_id, slug)
      from control.registry_claims where not purged
    union all select format('cell %s keeps a copy of organization %s; run cellwright moves purge %s.', source, organization_id, id)
      from control.operations where ${KEEPS_COPY} and organization_id in (select id from control.organizations)`);
  return rows.map(({ problem }) => problem);
}
