import type { Grant } from '../../../domain/people/resource';
import { LEVELS, roleAt } from '../../../domain/people/roles';
import type { Reader, Session } from '../../postgres';
import { isDeleted } from '../organizations';
import { isClosed } from './settings';

type Stored<Shown extends Grant> = Omit<Shown, 'role'> & { role: number };
const GRANT = `i.role, i.custom_role_id::float8 as "customRoleId"`;

/** SQL for the address whose invitations are a user's to see, accept or lose. Null until it is verified. */
export function addressOf(userId: string): string {
  return `(select lower(email) from control.users where id = ${userId} and email_verified)`;
}

export async function inviteAddress(
  tx: Session,
  resourceId: number,
  email: string,
  grant: Grant,
): Promise<void> {
  await tx.run(
    `insert into control.invitations (resource_id, email, role, custom_role_id) values ($1, lower($2), $3, $4)
     on conflict (email, resource_id) do update set role = $3, custom_role_id = $4`,
    [resourceId, email, LEVELS[grant.role], grant.customRoleId],
  );
}

export async function revokeInvitation(tx: Session, resourceId: number, id: number): Promise<boolean> {
  return (
    (await tx.run('delete from control.invitations where resource_id = $1 and id = $2', [resourceId, id])) > 0
  );
}

/** Of those to a user's address. */
export async function withdrawInvitations(tx: Session, resourceId: number, userId: number): Promise<void> {
  const query = `delete from control.invitations where resource_id = $1 and email = ${addressOf('$2')}`;
  await tx.run(query, [resourceId, userId]);
}

type Sent = Grant & { id: number; email: string };

export async function listSent(
  control: Reader,
  resourceId: number,
  limit: number,
  cursor = '0',
): Promise<Sent[]> {
  const rows = await control.rows<Stored<Sent>>(
    `select id::float8, email, ${GRANT} from control.invitations i where resource_id = $1 and id > $2
     order by i.id limit $3`,
    [resourceId, cursor, limit],
  );
  return rows.map((row) => ({ ...row, role: roleAt(row.role) }));
}

export type Received = Grant & { organizationId: string; resourceId: number; name: string };

/** By username or to their address, one for each resource. None crosses the boundary of an isolated organization. */
export async function listReceived(
  control: Reader,
  userId: number,
  limit: number,
  cursor = '0',
): Promise<Received[]> {
  const rows = await control.rows<Stored<Received>>(
    `select distinct on (r.id) r.organization_id as "organizationId", r.id::float8 as "resourceId", r.name, ${GRANT}
     from control.users u cross join lateral (
       select resource_id, role, custom_role_id from control.memberships where user_id = u.id and state = 'invited'
       union all select resource_id, role, custom_role_id from control.invitations where email = ${addressOf('$1')}
     ) i join control.resources r on r.id = i.resource_id
     where u.id = $1 and r.id > $2 and not ${isDeleted('r.organization_id')} and coalesce(
       (select state = 'active' from control.organization_users where organization_id = r.organization_id and user_id = $1),
       not ${isClosed('r.organization_id')} and not ${isClosed('u.home_organization_id')})
     order by r.id, i.role desc limit $3`,
    [userId, cursor, limit],
  );
  return rows.map((row) => ({ ...row, role: roleAt(row.role) }));
}

export async function findReceived(
  control: Reader,
  userId: number,
  resourceId: number,
): Promise<Received | undefined> {
  const [next] = await listReceived(control, userId, 1, String(resourceId - 1));
  return next?.resourceId === resourceId ? next : undefined;
}
