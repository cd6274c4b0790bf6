import type { Fence } from '../../domain/fence';
import { stateNumber } from '../../domain/states';
import type { Database, Session } from '../postgres';

/** Writes a fence unless the cell has a newer one. Transactions admitted before it may still be open. */
export async function writeFence(cell: Database, fence: Fence): Promise<void> {
  await cell.transaction(
    (tx) =>
      tx.run(
        `with written as (
           insert into cellwright.fences as f (organization_id, revision, epoch, state, reason, residence)
           values ($1, $2, $3, $4, $5, $6)
           on conflict (organization_id) do update
             set revision = $2, epoch = $3, state = $4, reason = $5, residence = $6 where f.revision < $2
           returning 1
         )
         select cellwright.set_gates($1, $7) from written`,
        [
          fence.organizationId,
          fence.revision,
          fence.epoch,
          stateNumber(fence.state),
          fence.reason,
          fence.residence,
          fence.gates,
        ],
      ),
    {
      // Every fence of the cell waits behind this transaction, so a stalled worker must not keep it open.
      begin: `begin isolation level read committed;
        set local synchronous_commit = on;
        set local idle_in_transaction_session_timeout = '2s'`,
    },
  );
}

/** False if it has been provisioned before. An attempt that is still running makes this one wait. */
export async function markProvisioned(tx: Session, organizationId: string): Promise<boolean> {
  const query =
    'update cellwright.fences set provisioned = true where organization_id = $1 and not provisioned';
  return (await tx.run(query, [organizationId])) === 1;
}
