import { readAnchors } from '../db/cell/registry/namespaces';
import { audit } from '../db/control/audit';
import { BEGIN, findOrganization, type OrganizationRecord } from '../db/control/organizations';
import { claimById, followAnchor, type SlugClaim } from '../db/control/registry/claims';
import type { Session } from '../db/postgres';
import { Refusal } from '../domain/errors';
import type { Actor } from '../domain/lifecycle';
import type { NamespaceRef } from '../domain/registry/namespace';
import type { Platform } from './platform';

export const CHANGING_HANDS = 'The namespace is changing hands. Try again shortly.';

/** While `work` runs, none of these organizations can be frozen, moved or erased. Leaves out those that are gone. */
export function holding<T>(
  { control }: Platform,
  ids: string[],
  work: (tx: Session, organizations: OrganizationRecord[]) => Promise<T>,
): Promise<T> {
  return control.transaction(
    async (tx) => {
      await tx.run('select from control.organizations where id = any ($1) order by id for no key update', [
        ids,
      ]);
      const organizations = [];
      for (const id of new Set(ids)) organizations.push(await findOrganization(tx, id));
      return work(
        tx,
        organizations.filter((it) => it !== undefined),
      );
    },
    { begin: BEGIN },
  );
}

/** Reads a claim while holding its organization, and any others. Does nothing if the claim is gone. */
export function holdingClaim<T>(
  platform: Platform,
  { id, organizationId }: NamespaceRef,
  work: (tx: Session, claim: SlugClaim, organizations: OrganizationRecord[]) => Promise<T>,
  others: string[] = [],
): Promise<T | undefined> {
  return holding(platform, [organizationId, ...others], async (tx, organizations) => {
    const claim = await claimById(tx, id);
    if (claim && claim.organizationId !== organizationId) throw new Refusal('unavailable', CHANGING_HANDS);
    return claim && work(tx, claim, organizations);
  });
}

export function auditNamespace(
  tx: Session,
  { id, organizationId }: NamespaceRef,
  event: string,
  actor: Actor,
  { reason, ...details }: { reason?: string; [detail: string]: unknown } = {},
): Promise<void> {
  return audit(tx, organizationId, {
    event: `namespace.${event}`,
    actor,
    reason,
    details: { namespaceId: id, ...details },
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
        await auditNamespace(tx, { ...namespace, organizationId }, 'reanchored', actor, { from, to: id });
    }
  }
  return changed;
}
