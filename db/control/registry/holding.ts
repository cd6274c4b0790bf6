import { Refusal } from '../../../domain/errors';
import type { NamespaceRef } from '../../../domain/registry/namespace';
import type { Database, Session } from '../../postgres';
import { BEGIN, findOrganization, type OrganizationRecord } from '../organizations';
import { claimById, type SlugClaim } from './claims';

export const CHANGING_HANDS = 'The namespace is changing hands. Try again shortly.';

/** While `work` runs, none of these organizations can be frozen, moved or erased. Leaves out those that are gone. */
export function holding<T>(
  control: Database,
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
  control: Database,
  { id, organizationId }: NamespaceRef,
  work: (tx: Session, claim: SlugClaim, organizations: OrganizationRecord[]) => Promise<T>,
  others: string[] = [],
): Promise<T | undefined> {
  return holding(control, [organizationId, ...others], async (tx, organizations) => {
    const claim = await claimById(tx, id);
    if (claim && claim.organizationId !== organizationId) throw new Refusal('unavailable', CHANGING_HANDS);
    return claim && work(tx, claim, organizations);
  });
}
