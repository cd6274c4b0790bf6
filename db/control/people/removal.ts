// The clean-up after a removal. Each step acts only while the row is marked, so a late one cannot harm a user who is back.
import type { Reader, Session } from '../../postgres';
import { addressOf } from './invitations';

const BATCH = 1000;
const MARKED = `control.organization_users where organization_id = $1 and user_id = $2 and state = 'removing'`;

/** Returns whether more may be left. It does not hold the organization, so other changes go on meanwhile. */
export async function deleteSomeMemberships(
  control: Reader,
  organizationId: string,
  userId: number,
): Promise<boolean> {
  const deleted = await control.rows(
    `delete from control.memberships where exists (select from ${MARKED} for key share)
       and id in (select id from control.memberships where organization_id = $1 and user_id = $2 limit ${BATCH})
     returning id`,
    [organizationId, userId],
  );
  return deleted.length > 0;
}

export async function deleteMarkedRow(tx: Session, organizationId: string, userId: number): Promise<boolean> {
  const values = [organizationId, userId];
  if ((await tx.run(`delete from ${MARKED}`, values)) === 0) return false;
  // A late attempt may meet the mark of a second removal, whose batches have not run yet.
  await tx.run('delete from control.memberships where organization_id = $1 and user_id = $2', values);
  await tx.run(
    `delete from control.invitations i using control.resources r
     where r.id = i.resource_id and r.organization_id = $1 and i.email = ${addressOf('$2')}`,
    values,
  );
  return true;
}
