import {
  changeOrganization,
  getOrganization,
  lockOrganization,
  type OrganizationRecord,
} from '../db/control/organizations';
import type { Database, Session } from '../db/postgres';
import { refusalFor, type Denial } from '../domain/refusal';
import { isBrief } from '../domain/states';

/** The guard's refusal, whose status depends on the hold and not on the code. */
export class WriteRefused extends Error {
  constructor(readonly refusal: Denial) {
    super(refusal.message);
  }
}

export function requireWritable({ state, holds }: OrganizationRecord): void {
  const reason = holds.find((hold) => !isBrief(hold)) ?? holds[0] ?? null;
  const refusal = refusalFor({ state, reason, residence: 'home' }, 'write');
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

/** For a change that spans organizations. */
export async function lockWritable(tx: Session, id: string): Promise<OrganizationRecord> {
  await lockOrganization(tx, id);
  const organization = await getOrganization(tx, id);
  requireWritable(organization);
  return organization;
}
