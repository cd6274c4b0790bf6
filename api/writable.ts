import {
  changeOrganization,
  getOrganization,
  lockOrganization,
  type OrganizationRecord,
} from '../db/control/organizations';
import type { Database, Session } from '../db/postgres';
import { deniesAccess, Refusal } from '../domain/errors';
import { refusalFor, type Denial } from '../domain/refusal';
import { isBrief } from '../domain/states';

/** The guard's refusal, whose status depends on the hold and not on the code. */
export class WriteRefused extends Error {
  constructor(readonly refusal: Denial) {
    super(refusal.message);
  }
}

function writeRefusal({ state, holds }: OrganizationRecord): Denial | null {
  const reason = holds.find((hold) => !isBrief(hold)) ?? holds[0] ?? null;
  return refusalFor({ state, reason, residence: 'home' }, 'write');
}

export function requireWritable(organization: OrganizationRecord): void {
  const refusal = writeRefusal(organization);
  if (refusal) throw new WriteRefused(refusal);
}

/** Changes an organization's data in the control database, unless the guard would refuse a write to its cell. */
export function changeWritable<T>(
  control: Database,
  id: string,
  change: (tx: Session, organization: OrganizationRecord) => Promise<T>,
): Promise<T> {
  return changeOrganization(control, id, (tx, organization) => {
    requireWritable(organization);
    return change(tx, organization);
  });
}

/**
 * For a change that checks the caller's rights itself, and writes only through `tx`. Under a freeze it runs as far as
 * its first write, so that a caller without the right gets the usual error and learns nothing of the freeze.
 */
export async function rightsBeforeFreeze<T>(
  tx: Session,
  organization: OrganizationRecord,
  change: () => Promise<T>,
): Promise<T> {
  const refusal = writeRefusal(organization);
  if (!refusal) return change();
  await tx.run('set transaction read only');
  await change().catch((error: unknown) => {
    if (error instanceof Refusal && deniesAccess(error.code)) throw error;
  });
  throw new WriteRefused(refusal);
}

/** For a change that spans organizations. */
export async function lockWritable(tx: Session, id: string): Promise<OrganizationRecord> {
  await lockOrganization(tx, id);
  const organization = await getOrganization(tx, id);
  requireWritable(organization);
  return organization;
}
