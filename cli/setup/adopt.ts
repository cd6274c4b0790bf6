import { entangledOrganizations } from '../../db/cell/boundary';
import { listTenants } from '../../db/cell/tenants';
import { registerTenants } from '../../db/control/creation';
import { needingIsolation } from '../../db/control/isolation';
import { homedElsewhere } from '../../db/control/topology';
import { refuseIfAny } from '../../domain/errors';
import type { Actor } from '../../domain/lifecycle';
import { rootKey } from '../../domain/schema';
import { loadSchema, requireInstalled } from '../../services/checks';
import type { Platform } from '../../services/platform';

export interface Adoption {
  cell: string;
  adopted: number;
  alreadyKnown: number;
  /** They cannot move until they are isolated. */
  notIsolated: string[];
}

const ADOPTER: Actor = { type: 'automation', name: 'cellwright adopt' };
const MOST_NAMED = 20;

/** Registers the named tenants of a cell, or all of them. */
export async function adopt(platform: Platform, cellName: string, named: string[]): Promise<Adoption> {
  const cell = platform.cell(cellName);
  await requireInstalled(cell);
  const schema = await loadSchema(platform, cell);
  const root = schema.tables[0]!;
  const present = new Set(await listTenants(cell.db, root));
  const spelled = rootKey(root).baseType === 'uuid' ? named.map((id) => id.toLowerCase()) : named;
  const ids = named.length > 0 ? [...new Set(spelled)] : [...present];

  const elsewhere = await homedElsewhere(platform.control, ids, cell.name);
  const problems = [
    ...elsewhere.map(
      ({ id, cell: home }) =>
        `organization ${id} is registered in cell ${home}, and ids must be unique across cells`,
    ),
    ...ids
      .filter((id) => !present.has(id))
      .map((id) => `${root.sql} in cell ${cell.name} has no tenant ${id}`),
  ];
  const unnamed = problems.splice(MOST_NAMED).length;
  if (unnamed > 0) problems.push(`and ${unnamed} more`);
  refuseIfAny('organization_conflict', 'Nothing was adopted', problems);

  const entangled = await entangledOrganizations(cell.db, schema);
  // Everybody's first home. Isolating it would bar its users from every other organization.
  const { defaultOrganization } = platform.config;
  if (defaultOrganization !== undefined) entangled.add(defaultOrganization);
  const added = await platform.control.transaction(async (tx) => {
    const unentangled = ids.filter((id) => !entangled.has(id));
    for (const id of await needingIsolation(tx, unentangled)) entangled.add(id);
    const tenants = ids.map((id) => ({ id, isolated: !entangled.has(id) }));
    return registerTenants(tx, cell.name, tenants, ADOPTER);
  });
  return {
    cell: cell.name,
    adopted: added.length,
    alreadyKnown: ids.length - added.length,
    notIsolated: ids.filter((id) => entangled.has(id)),
  };
}
