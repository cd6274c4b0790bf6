import { hasRows } from '../db/cell/tenants';
import type { OrganizationRecord } from '../db/control/organizations';
import { loadSchema } from './checks';
import type { Platform } from './platform';

/** What keeps an organization from being deleted as empty. Nothing does, once an admin has waived it. */
export async function contentsOf(platform: Platform, organization: OrganizationRecord): Promise<string[]> {
  if (organization.contentsWaived) return [];
  const cell = platform.cell(organization.cell);
  const { tables } = await loadSchema(platform, cell);
  const contents: string[] = [];
  for (const table of tables) {
    if (table.blocksDeletion && (await hasRows(cell.db, table, organization.id)))
      contents.push(`rows in ${table.sql}`);
  }
  return contents;
}
