import { hasRows } from '../db/cell/tenants';
import type { OrganizationRecord } from '../db/control/organizations';
import { countGroupsAndProjects } from '../db/control/people/resources';
import { loadSchema } from './checks';
import type { Platform } from './platform';

/** What keeps an organization from being deleted as empty. Nothing does, once an admin has waived it. */
export async function contentsOf(platform: Platform, organization: OrganizationRecord): Promise<string[]> {
  if (organization.contentsWaived) return [];
  const cell = platform.cell(organization.cell);
  const { tables } = await loadSchema(platform, cell);
  const resources = await countGroupsAndProjects(platform.control, organization.id);
  const contents = resources > 0 ? [`${resources} group(s) or project(s)`] : [];
  for (const table of tables) {
    if (table.blocksDeletion && (await hasRows(cell.db, table, organization.id)))
      contents.push(`rows in ${table.sql}`);
  }
  return contents;
}
