// An organization's name and path, and the claim that makes the path unique.
import { PATH_CLAIM } from '../../domain/organization';
import type { Session } from '../postgres';
import { claim, release } from './claims';
import type { OrganizationRecord } from './organizations';

export type Naming = Pick<OrganizationRecord, 'name' | 'path'>;

/** Claims the new path and releases the old. The claim is only a reservation until the organization is active. */
export async function saveNaming(
  tx: Session,
  organization: OrganizationRecord,
  { name, path }: Naming,
): Promise<void> {
  const { id, state, path: former } = organization;
  if (path && path.toLowerCase() !== former?.toLowerCase()) {
    await claim(tx, id, [{ type: PATH_CLAIM, value: path }], state === 'active');
    if (former) await release(tx, id, [{ type: PATH_CLAIM, value: former }]);
  }
  await tx.run('update control.organizations set name = $2, path = $3 where id = $1', [id, name, path]);
}

export async function confirmPath(tx: Session, { id, path }: OrganizationRecord): Promise<void> {
  await tx.run(
    'update control.claims set confirmed = true where organization_id = $1 and type = $2 and value = $3',
    [id, PATH_CLAIM, path?.toLowerCase()],
  );
}
