import { holderOf, liftHold } from '../db/control/holds';
import { decideOutcome, getOperation } from '../db/control/operations';
import { changeOrganization, claimCommand, type OrganizationRecord } from '../db/control/organizations';
import type { Session } from '../db/postgres';
import type { Command } from '../domain/commands';
import { Refusal } from '../domain/errors';
import { checkTransition } from '../domain/lifecycle';
import { isToolingReason, type Reason } from '../domain/states';
import type { Platform } from '../services/platform';

/** Applies a command once, however often this is tried. */
export async function applyCommand(
  platform: Platform,
  organizationId: string,
  command: Command,
): Promise<void> {
  await changeOrganization(platform.control, organizationId, async (tx, organization) => {
    if (!(await claimCommand(tx, organizationId, command.id))) return;
    // Its sender has been told that it failed.
    if (Date.now() > command.notAfter)
      throw new Refusal('operation_ended', 'The request expired before it ran.');
    await thaw(tx, organization, command);
  });
}

async function thaw(
  tx: Session,
  organization: OrganizationRecord,
  { actor, reason: named }: Command,
): Promise<void> {
  if (organization.holds.length === 0) checkTransition(organization, { event: 'exit_read_only', actor });
  const reason = named ?? onlyHold(organization);
  if (isToolingReason(reason)) {
    const message = `The ${reason} hold belongs to a running operation, and ends with it. Abort that instead.`;
    throw new Refusal('operation_in_progress', message);
  }
  const operationId = await holderOf(tx, organization.id, reason);
  if (!operationId)
    throw new Refusal('hold_not_found', `Organization ${organization.id} has no ${reason} hold.`);

  const cause = { code: 'operation_ended', message: `Thawed by ${actor.name}.` } as const;
  await decideOutcome(tx, await getOperation(tx, operationId), actor, cause);
  await liftHold(tx, organization, { reason, actor, operationId });
}

function onlyHold({ id, holds }: OrganizationRecord): Reason {
  const [only, ...others] = holds;
  if (only && others.length === 0) return only;
  throw new Refusal(
    'organization_held',
    `Organization ${id} has several holds (${holds.join(', ')}); name the reason.`,
  );
}
