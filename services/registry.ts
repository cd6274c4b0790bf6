import { readAnchors } from '../db/cell/registry/namespaces';
import { audit, type AuditEntry } from '../db/control/audit';
import type { OrganizationRecord } from '../db/control/organizations';
import { followAnchor } from '../db/control/registry/claims';
import type { Session } from '../db/postgres';
import type { Actor } from '../domain/lifecycle';
import type { NamespaceRef } from '../domain/registry/namespace';
import type { Platform } from './platform';

export function auditNamespace(
  tx: Session,
  { id, organizationId }: NamespaceRef,
  event: string,
  actor: Actor,
  note?: AuditEntry['note'],
): Promise<void> {
  return audit(tx, organizationId, {
    event: `namespace.${event}`,
    actor,
    details: { namespaceId: id },
    note,
  });
}

/** Makes claims say what their namespaces' anchors do, and returns the ids of those that did not. */
export async function followAnchors(
  platform: Platform,
  tx: Session,
  held: OrganizationRecord[],
  actor: Actor,
): Promise<string[]> {
  const changed = [];
  for (const { id, cell } of held) {
    for (const namespace of await readAnchors(platform.cell(cell).db, id)) {
      const from = await followAnchor(tx, namespace);
      if (from === undefined) continue;
      changed.push(namespace.id);
      for (const organizationId of new Set([from, id]))
        await auditNamespace(tx, { ...namespace, organizationId }, 'reanchored', actor, {
          details: { from, to: id },
        });
    }
  }
  return changed;
}
