import { writeFence } from '../db/cell/fence';
import { audit } from '../db/control/audit';
import { addFirstOwner, emptiestCell, insertOrganization, inTurnToCreate } from '../db/control/creation';
import { saveNaming } from '../db/control/naming';
import { fire, getOrganization, type OrganizationRecord } from '../db/control/organizations';
import { readPlacement } from '../db/control/topology';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { fenceFor } from '../domain/fence';
import type { Actor } from '../domain/lifecycle';
import { requireInstalled } from './checks';
import { describeFailure } from './failure';
import { log } from './log';
import { freeId } from './organization-ids';
import type { Cell, Platform } from './platform';

export interface Draft {
  path: string;
  name?: string;
  id?: string;
  cell?: string;
  ownerId?: number;
  confirm?: boolean;
}

/** Creates all of an organization or nothing. `announce` starts the workflow that sees the rest through. */
export async function createOrganization(
  platform: Platform,
  draft: Draft,
  actor: Actor,
  announce: (organization: OrganizationRecord) => Promise<void>,
): Promise<OrganizationRecord> {
  const { path, name = path, ownerId } = draft;
  const { created, fence } = await inTurnToCreate(platform.control, async (tx) => {
    const cell = await place(platform, tx, draft.cell);
    await requireInstalled(cell);
    const id = await freeId(platform, tx, cell, draft.id);
    const organization = await insertOrganization(tx, id, cell.name);
    await saveNaming(tx, organization, { name, path });
    if (ownerId !== undefined) await addFirstOwner(tx, id, ownerId);
    await audit(tx, id, { event: 'create', actor, details: { cell: cell.name, ownerId } });
    if (draft.confirm) await fire(tx, organization, { event: 'confirm', actor });
    await announce(organization); // Before the commit, so that no crash can leave an organization without its workflow.
    return {
      created: await getOrganization(tx, id),
      fence: fenceFor(cell.name, (await readPlacement(tx, id))!),
    };
  });
  // The workflow writes it too, until it succeeds. This puts it in place before anyone learns the id.
  await writeFence(platform.cell(created.cell).db, fence).catch((error: unknown) => {
    log.error({ organization_id: created.id, ...describeFailure(error) }, 'fence left to the workflow');
  });
  return created;
}

async function place(platform: Platform, control: Reader, named?: string): Promise<Cell> {
  const open = Object.entries(platform.config.cells).flatMap(([name, { acceptsNew }]) =>
    acceptsNew ? [name] : [],
  );
  const name = named ?? (await emptiestCell(control, open));
  if (name) return platform.cell(name);
  throw new Refusal(
    'cell_not_found',
    'No cell accepts new organizations; set acceptsNew on one, or name one.',
  );
}
