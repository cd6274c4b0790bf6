import { audit } from '../db/control/audit';
import { holderOf, liftHold } from '../db/control/holds';
import { decideOutcome, getOperation, unfinishedOperations } from '../db/control/operations';
import {
  changeOrganization,
  claimCommand,
  fire,
  setContentsWaived,
  type OrganizationRecord,
} from '../db/control/organizations';
import type { Session } from '../db/postgres';
import type { Command } from '../domain/commands';
import { Refusal } from '../domain/errors';
import { checkTransition, type Actor } from '../domain/lifecycle';
import { isToolingReason, type Reason } from '../domain/states';
import { contentsOf } from '../services/contents';
import type { Platform } from '../services/platform';

type Handler = (
  tx: Session,
  organization: OrganizationRecord,
  command: Command,
  platform: Platform,
) => Promise<void>;

const HANDLERS: Record<Command['type'], Handler> = { confirm, soft_delete: softDelete, restore, thaw };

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
    await HANDLERS[command.type](tx, organization, command, platform);
  });
}

function confirm(tx: Session, organization: OrganizationRecord, { id, actor }: Command): Promise<void> {
  return fire(tx, organization, { event: 'confirm', actor, correlationId: id });
}

async function softDelete(
  tx: Session,
  organization: OrganizationRecord,
  { id, actor, withContents }: Command,
  platform: Platform,
): Promise<void> {
  const isDefault = organization.id === platform.config.defaultOrganization;
  const trigger = { event: 'soft_delete', actor, isDefault, correlationId: id } as const;
  checkTransition(organization, trigger);
  await requireIdle(tx, organization.id, actor);
  if (withContents) {
    await setContentsWaived(tx, organization.id, true);
    await audit(tx, organization.id, { event: 'waive_contents', actor, details: { correlationId: id } });
  }
  const contents = withContents ? [] : await contentsOf(platform, organization);
  await fire(tx, organization, { ...trigger, contents });
}

async function restore(
  tx: Session,
  organization: OrganizationRecord,
  { id, actor }: Command,
  { config }: Platform,
): Promise<void> {
  const trigger = { event: 'restore', actor, correlationId: id } as const;
  checkTransition(organization, trigger);
  await requireIdle(tx, organization.id, actor);
  const deadline = Date.parse(organization.softDeletedAt ?? '') + (config.restoreWithin ?? Infinity);
  if (Date.now() > deadline) {
    const cause = `restoreWithin ran out at ${new Date(deadline).toISOString()}`;
    throw new Refusal('illegal_transition', `Cannot restore organization ${organization.id}: ${cause}.`);
  }
  await setContentsWaived(tx, organization.id, false);
  await fire(tx, organization, trigger);
}

async function requireIdle(tx: Session, organizationId: string, actor: Actor): Promise<void> {
  const [operation] = await unfinishedOperations(tx, organizationId);
  if (!operation) return;
  // An owner is never told of a move.
  const what =
    actor.type === 'user'
      ? 'is busy. Try again later'
      : `has an unfinished ${operation.kind}, ${operation.id}`;
  throw new Refusal('operation_in_progress', `Organization ${organizationId} ${what}.`);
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
