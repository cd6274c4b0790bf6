import type { Billing, Usage, UsageEvent } from '../../../domain/registry/namespace';
import { isoTime, one, type Database, type Reader } from '../../postgres';

const EVENTS = `select id, position, metric, quantity::float8, billing_entity_type as "billingEntityType",
    billing_entity_id as "billingEntityId", ${isoTime('created_at')} as "createdAt"
  from control.registry_usage where namespace_id = $1`;

/** Returns the event that has this id, which is an earlier one if there was any. */
export function recordUsage(
  control: Database,
  namespace: Billing & { id: string },
  usage: Usage,
): Promise<UsageEvent> {
  const { id, billingEntityType, billingEntityId } = namespace;
  return control.transaction(async (tx) => {
    // So that positions commit in order, and a reader's cursor passes over none.
    await tx.run('select from control.registry_claims where id = $1 for no key update', [id]);
    await tx.run(
      `insert into control.registry_usage (namespace_id, id, metric, quantity, billing_entity_type, billing_entity_id)
       values ($1, $2, $3, $4, $5, $6) on conflict do nothing`,
      [id, usage.id, usage.metric, usage.quantity, billingEntityType, billingEntityId],
    );
    return one<UsageEvent>(tx, `${EVENTS} and id = $2`, [id, usage.id]);
  });
}

export function listUsage(control: Reader, id: string, limit: number, cursor = '0'): Promise<UsageEvent[]> {
  return control.rows(`${EVENTS} and position > $2 order by position limit $3`, [id, cursor, limit]);
}
