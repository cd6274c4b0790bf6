import type { Actor } from '../../domain/lifecycle';
import type { AuditEvent } from '../../domain/organization';
import { exists, one, type Reader } from '../postgres';

export interface AuditEntry {
  event: string;
  actor: Actor;
  reason?: string;
  details?: Record<string, unknown>;
  /** Names and free text. They are shown with the event until the organization is erased. */
  note?: { reason?: string; details: Record<string, unknown> };
}

export async function audit(tx: Reader, organizationId: string, entry: AuditEntry): Promise<void> {
  const { event, actor, reason, details = {}, note } = entry;
  const { id } = await one<{ id: string }>(
    tx,
    `insert into control.audit_events (organization_id, event, actor, reason, details) values ($1, $2, $3, $4, $5)
     returning id`,
    [organizationId, event, actor, reason, details],
  );
  if (!note) return;
  const values = [id, organizationId, note.reason, note.details];
  await tx.rows('insert into control.audit_notes values ($1, $2, $3, $4)', values);
}

/** Oldest first, from after the event whose id is `cursor`. */
export async function listAuditEvents(
  control: Reader,
  organizationId: string,
  limit: number,
  cursor = '0',
): Promise<AuditEvent[]> {
  const rows = await control.rows<Omit<AuditEvent, 'createdAt'> & { createdAt: Date }>(
    `select id, event, actor, coalesce(n.reason, e.reason) as reason, e.details || coalesce(n.details, '{}') as details,
       created_at as "createdAt"
     from control.audit_events e left join control.audit_notes n on event_id = id
     where e.organization_id = $1 and id > $2 order by id limit $3`,
    [organizationId, cursor, limit],
  );
  return rows.map((row) => ({ ...row, createdAt: row.createdAt.toISOString() }));
}

/** Every organization's trail starts when it does, and outlives it. */
export function hasEverExisted(control: Reader, organizationId: string): Promise<boolean> {
  return exists(control, 'select from control.audit_events where organization_id = $1', [organizationId]);
}

export async function highestIdEver(control: Reader): Promise<bigint> {
  const query = `select coalesce(max(organization_id::numeric), 0) as id from control.audit_events
    where organization_id ~ '^[0-9]+$'`;
  return BigInt((await one<{ id: string }>(control, query)).id);
}
