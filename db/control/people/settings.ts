import { Refusal } from '../../../domain/errors';
import type { Settings } from '../../../domain/people/resource';
import { stateNumber } from '../../../domain/states';
import { exists, one, type Reader, type Session } from '../../postgres';

export function getSettings(control: Reader, organizationId: string): Promise<Settings> {
  return one(control, 'select visibility, plan, delegation from control.organizations where id = $1', [
    organizationId,
  ]);
}

export async function saveSettings(
  tx: Session,
  id: string,
  { visibility, plan, delegation }: Settings,
): Promise<void> {
  const publicContent = `select from control.resources where organization_id = $1 and visibility = 'public'`;
  if (visibility === 'private' && (await exists(tx, publicContent, [id])))
    throw new Refusal('visibility_conflict', 'Make its groups and projects private first.');
  await tx.run('update control.organizations set visibility = $2, plan = $3, delegation = $4 where id = $1', [
    id,
    visibility,
    plan,
    delegation,
  ]);
}

/** SQL for whether an organization admits no links across its boundary. One being isolated or erased has stopped. */
export function isClosed(id: string): string {
  return `((select isolated or state = ${stateNumber('deletion_in_progress')} from control.organizations where id = ${id})
    or exists (select from control.holds where organization_id = ${id} and reason = 'isolation'))`;
}
