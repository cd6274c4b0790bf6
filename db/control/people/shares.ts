import { Refusal } from '../../../domain/errors';
import type { Resource } from '../../../domain/people/resource';
import { LEVELS, roleAt, type ResourceRole } from '../../../domain/people/roles';
import { exists, type Reader, type Session } from '../../postgres';
import { isClosed } from './settings';

export async function saveShare(
  tx: Session,
  resource: Resource,
  group: Resource,
  maxRole: ResourceRole,
): Promise<void> {
  if (group.kind !== 'group' || group.id === resource.id)
    throw new Refusal('invalid_request', 'Share it with a group other than itself.');
  const boundary = `select where $1::text <> $2::text and (${isClosed('$1')} or ${isClosed('$2')})`;
  if (await exists(tx, boundary, [resource.organizationId, group.organizationId]))
    throw new Refusal('cannot_join', 'A share cannot cross the boundary of an isolated organization.');
  await tx.run(
    'insert into control.shares values ($1, $2, $3) on conflict (resource_id, group_id) do update set max_role = $3',
    [resource.id, group.id, LEVELS[maxRole]],
  );
}

export async function deleteShare(tx: Session, resourceId: number, groupId: number): Promise<boolean> {
  return (
    (await tx.run('delete from control.shares where resource_id = $1 and group_id = $2', [
      resourceId,
      groupId,
    ])) > 0
  );
}

export async function listShares(
  control: Reader,
  resourceId: number,
  limit: number,
  cursor = '0',
): Promise<{ groupId: number; maxRole: ResourceRole }[]> {
  const rows = await control.rows<{ groupId: number; level: number }>(
    `select group_id::float8 as "groupId", max_role as level from control.shares
     where resource_id = $1 and group_id > $2 order by group_id limit $3`,
    [resourceId, cursor, limit],
  );
  return rows.map(({ groupId, level }) => ({ groupId, maxRole: roleAt(level) }));
}
