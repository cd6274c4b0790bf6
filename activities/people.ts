import { Context } from '@temporalio/activity';
import { organizationsWrittenIn, reassignSome, type Authorship } from '../db/cell/authors';
import { audit } from '../db/control/audit';
import { awaitChanges } from '../db/control/claims';
import { changeOrganization, findOrganization } from '../db/control/organizations';
import { deleteUser, ghostOf, organizationsOf } from '../db/control/people/accounts';
import { deleteMarkedRow, deleteSomeMemberships } from '../db/control/people/removal';
import { findUser } from '../db/control/people/users';
import { Refusal } from '../domain/errors';
import type { Actor } from '../domain/lifecycle';
import { loadSchema } from '../services/checks';
import { describeFailure } from '../services/failure';
import { log } from '../services/log';
import type { Cell, Platform } from '../services/platform';

/** Access has ended by now, and nothing is left to undo, so even a lasting error waits for its repair. */
function untilRepaired(error: unknown): never {
  throw new Refusal('unavailable', `Cannot clean up after a user: ${describeFailure(error).message}`);
}

export function finishRemoval(
  { control }: Platform,
  id: string,
  userId: number,
  actor: Actor,
): Promise<void> {
  const finish = async (): Promise<void> => {
    // The API starts the workflow before it commits the mark, and holds the organization until then.
    await awaitChanges(control, id);
    while (await deleteSomeMemberships(control, id, userId))
      Context.current().cancellationSignal.throwIfAborted();
    if (!(await findOrganization(control, id))) return;
    await changeOrganization(control, id, async (tx) => {
      if (await deleteMarkedRow(tx, id, userId))
        await audit(tx, id, { event: 'member.removed', actor, details: { userId } });
    });
  };
  return finish().catch(untilRepaired);
}

/** Returns false while another pass is needed, as for an organization that refuses writes. */
export function finishDeletion(
  platform: Platform,
  home: string,
  userId: number,
  actor: Actor,
): Promise<boolean> {
  const { control } = platform;
  const finish = async (): Promise<boolean> => {
    await awaitChanges(control, home);
    const user = await findUser(control, userId);
    if (user && user.state !== 'deleting') return true; // The request that started this did not commit.
    if (!(await giveToGhosts(platform, userId))) return false;
    if (!user) return true; // Erased with their home.
    // Not `home`, since an isolation may have re-homed them while this waited.
    return changeOrganization(control, user.homeOrganizationId, async (tx) => {
      // A repeat must not release names that somebody else has taken since.
      if ((await findUser(tx, userId))?.homeOrganizationId !== user.homeOrganizationId) return false;
      for (const id of await organizationsOf(tx, userId))
        await audit(tx, id, { event: 'user.deleted', actor, details: { userId } });
      await deleteUser(tx, user);
      return true;
    });
  };
  return finish().catch(untilRepaired);
}

/** True once a pass finds nothing to do. It looks everywhere, since outsiders and former members write too. */
async function giveToGhosts(platform: Platform, userId: number): Promise<boolean> {
  const columns = new Map<string, Authorship[]>();
  const organizations = new Set<string>();
  for (const cell of platform.cells) {
    columns.set(cell.name, await authorshipsIn(platform, cell));
    for (const authorship of columns.get(cell.name)!)
      for (const id of await organizationsWrittenIn(cell.db, authorship, userId)) organizations.add(id);
  }

  let isDone = true;
  for (const organizationId of organizations) {
    const organization = await findOrganization(platform.control, organizationId);
    if (!organization) continue; // A tenant that was never adopted has no ghost.
    if (organization.state !== 'active') {
      log.warn(
        { organization_id: organizationId, userId, state: organization.state },
        'account deletion waits for an organization',
      );
      isDone = false;
      continue;
    }
    const ghostId = await changeOrganization(platform.control, organizationId, (tx) =>
      ghostOf(tx, organizationId),
    );
    const { db } = platform.cell(organization.cell);
    const { cancellationSignal } = Context.current();
    for (const authorship of columns.get(organization.cell)!)
      while (await reassignSome(db, authorship, { organizationId, userId, ghostId }, cancellationSignal))
        isDone = false;
  }
  return isDone;
}

async function authorshipsIn(platform: Platform, cell: Cell): Promise<Authorship[]> {
  const { tables } = await loadSchema(platform, cell);
  return tables.flatMap((table) => table.authors.map((column) => ({ table, column })));
}
