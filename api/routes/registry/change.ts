import { writeRegistry } from '../../../db/cell/registry/namespaces';
import { isFenceError } from '../../../db/cell/standing';
import type { OrganizationRecord } from '../../../db/control/organizations';
import { holdingClaim } from '../../../db/control/registry/holding';
import type { Session } from '../../../db/postgres';
import { Refusal } from '../../../domain/errors';
import { BRIEFLY_READ_ONLY, refusalFor } from '../../../domain/refusal';
import type { Namespace } from '../../../domain/registry/namespace';
import type { Platform } from '../../../services/platform';
import type { Context } from '../../route';
import { requireWritable, WriteRefused } from '../../writable';
import { asSeenBy, claimFor, lookUp, showNamespace, type Found } from './lookup';

export interface Change extends Found {
  /** In the control database. It commits after the cell does. */
  tx: Session;
  organizations: OrganizationRecord[];
  /** Writes to the cell, unless the guard would refuse. */
  write<T>(this: void, work: (cell: Session) => Promise<T>): Promise<T>;
}

export async function writeFenced<T>(
  platform: Platform,
  organizations: OrganizationRecord[],
  work: (cell: Session) => Promise<T>,
): Promise<T> {
  organizations.forEach(requireWritable);
  const [{ cell }] = organizations as [OrganizationRecord];
  if (organizations.some((other) => other.cell !== cell))
    throw new Refusal(
      'namespace_conflict',
      'The organizations are in different cells. Move one of them first.',
    );
  try {
    return await writeRegistry(platform.cell(cell).db, work);
  } catch (error) {
    // A fence lifts a moment after the control database says so.
    throw isFenceError(error) ? new WriteRefused(BRIEFLY_READ_ONLY) : error;
  }
}

/** Changes a namespace for an owner or an admin, one change at a time, and returns it as it is then. */
export async function changeNamespace(
  context: Context,
  id: string,
  change: (change: Change) => Promise<void>,
  otherOrganizations?: string[],
): Promise<Namespace> {
  const { platform } = context;
  await holdingClaim(
    platform.control,
    await claimFor(context, id, 'owner'),
    async (tx, claim, organizations) => {
      const found = await lookUp(platform, claim);
      if (found.namespace.purgedAt)
        throw new Refusal('namespace_conflict', 'This namespace has been purged.');
      const write: Change['write'] = (work) => {
        // Only the cell knows of its maintenance.
        const refusal = refusalFor(found.standing, 'write');
        if (refusal) throw new WriteRefused(refusal);
        return writeFenced(platform, organizations, work);
      };
      await change({ ...found, tx, organizations, write });
    },
    otherOrganizations,
  );
  return asSeenBy(context, await showNamespace(platform, id));
}
