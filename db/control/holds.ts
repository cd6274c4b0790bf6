import type { Actor } from '../../domain/lifecycle';
import { isFrozen, type Reason } from '../../domain/states';
import type { Session } from '../postgres';
import { audit } from './audit';
import { fire, type OrganizationRecord } from './organizations';

interface HoldChange {
  reason: Reason;
  actor: Actor;
  operationId: string;
}

/** The first hold starts read-only mode; later ones stack on it. */
export async function placeHold(
  tx: Session,
  organization: OrganizationRecord,
  hold: HoldChange,
): Promise<void> {
  const { reason, actor, operationId } = hold;
  const placed = await tx.run('insert into control.holds values ($1, $2, $3) on conflict do nothing', [
    organization.id,
    reason,
    operationId,
  ]);
  if (placed === 0) return;
  if (isFrozen(organization.state)) await audit(tx, organization.id, { event: 'place_hold', actor, reason });
  else await fire(tx, organization, { event: 'start_read_only', actor, reason, correlationId: operationId });
}

/** Lifts the hold only if this operation placed it. The last hold ends read-only mode. */
export async function liftHold(
  tx: Session,
  organization: OrganizationRecord,
  hold: HoldChange,
): Promise<void> {
  const { reason, actor, operationId } = hold;
  const lifted = await tx.run('delete from control.holds where organization_id = $1 and operation_id = $2', [
    organization.id,
    operationId,
  ]);
  if (lifted === 0) return;

  const [remaining] = organization.holds.filter((held) => held !== reason);
  if (remaining) {
    await tx.run(
      `update control.organizations set state_metadata = state_metadata || jsonb_build_object('read_only_reason', $2::text)
       where id = $1 and state_metadata ->> 'read_only_reason' = $3`,
      [organization.id, remaining, reason],
    );
    await audit(tx, organization.id, { event: 'lift_hold', actor, reason });
  } else {
    const event = organization.state === 'read_only' ? 'exit_read_only' : 'cancel_read_only';
    await fire(tx, organization, { event, actor, reason, correlationId: operationId });
  }
}

/** The operation that placed this hold. */
export async function holderOf(
  tx: Session,
  organizationId: string,
  reason: Reason,
): Promise<string | undefined> {
  const [hold] = await tx.rows<{ id: string }>(
    'select operation_id as id from control.holds where organization_id = $1 and reason = $2',
    [organizationId, reason],
  );
  return hold?.id;
}
