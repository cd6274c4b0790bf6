import type { Actor } from '../../domain/lifecycle';
import type { Reader } from '../postgres';

export interface AuditEntry {
  event: string;
  actor: Actor;
  reason?: string;
  details?: Record<string, unknown>;
}

export async function audit(tx: Reader, organizationId: string, entry: AuditEntry): Promise<void> {
  await tx.rows(
    'insert into control.audit_events (organization_id, event, actor, reason, details) values ($1, $2, $3, $4, $5)',
    [organizationId, entry.event, entry.actor, entry.reason, entry.details ?? {}],
  );
}
