import { writeFence } from '../db/cell/fence';
import { readPlacement } from '../db/control/topology';
import { fenceFor } from '../domain/fence';
import type { Platform } from '../services/platform';

/**
 * Makes a cell's fence say what the control database says now; by default, the organization's home.
 * Every step records its intent there first, so this is the same call whoever makes it, and however late.
 */
export async function syncFence(
  platform: Platform,
  organizationId: string,
  cellName?: string,
): Promise<void> {
  const placement = await readPlacement(platform.control, organizationId, cellName);
  if (!placement) return;
  const cell = platform.cell(cellName ?? placement.home);
  await writeFence(cell.db, fenceFor(cell.name, placement));
}
