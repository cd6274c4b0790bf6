import { awaitChanges, reservedClaims, settle } from '../db/control/claims';
import { changeOrganization, getOrganization } from '../db/control/organizations';
import { bindNames } from '../db/placeholders';
import type { Session } from '../db/postgres';
import { Refusal } from '../domain/errors';
import type { Claim } from '../domain/topology';
import { describeFailure } from '../services/failure';
import type { Platform } from '../services/platform';

const BEGIN = `begin read only; set local statement_timeout = '10s'`;

/** Confirms the reserved claims whose records exist, and releases overdue ones. Returns whether none is left. */
export async function settleClaims(platform: Platform, organizationId: string, id: string): Promise<boolean> {
  const { control, config } = platform;
  const reservation = { id, organizationId };
  try {
    // The API starts the workflow before it commits the claims, and holds the organization until then.
    await awaitChanges(control, organizationId);
    // Read before the cell is, so that a record written in time is always seen.
    const reserved = await reservedClaims(control, reservation);
    if (reserved.length === 0) return true;

    const { cell, epoch } = await getOrganization(control, organizationId);
    const found = await platform
      .cell(cell)
      .db.transaction((tx) => withRecords(tx, config.claims, organizationId, reserved), { begin: BEGIN });
    const lapsed = reserved.filter((claim) => claim.overdue && !found.includes(claim));
    if (found.length + lapsed.length === 0) return false;

    return await changeOrganization(control, organizationId, async (tx, organization) => {
      if (organization.epoch !== epoch) return false; // It has moved, and the old cell proves nothing.
      await settle(tx, reservation, found, lapsed);
      return found.length + lapsed.length === reserved.length;
    });
  } catch (error) {
    // Even a wrong query waits for its repair: giving up would leave the claims reserved for good.
    throw new Refusal('unavailable', `Cannot settle claims: ${describeFailure(error).message}`);
  }
}

async function withRecords(
  tx: Session,
  queries: Record<string, string>,
  organizationId: string,
  claims: Claim[],
): Promise<Claim[]> {
  const found = [];
  for (const claim of claims) {
    const query = queries[claim.type];
    if (!query) throw new Refusal('invalid_configuration', `This worker has no claims.${claim.type}.`);
    if ((await tx.run(...bindNames(query, { value: claim.value, organizationId }))) > 0) found.push(claim);
  }
  return found;
}
