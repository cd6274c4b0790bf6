import type { Receipt } from '../../domain/erasure';
import { one, type Reader, type Session } from '../postgres';

/** The users who would go with the organization, and how many of them belong to another too. */
export function countResidents(
  control: Reader,
  organizationId: string,
): Promise<{ all: number; shared: number }> {
  return one(
    control,
    `select count(*)::int as all, count(*) filter (where exists (
       select from control.organization_users m
       where m.user_id = u.id and m.organization_id <> $1 and m.state = 'active'))::int as shared
     from control.users u where home_organization_id = $1`,
    [organizationId],
  );
}

/** Waits for any of those users who is joining another organization, and makes the next wait in turn. */
export async function lockResidents(tx: Session, organizationId: string): Promise<void> {
  await tx.run('select from control.users where home_organization_id = $1 order by id for update', [
    organizationId,
  ]);
}

/** Its home, and both ends of every move that got as far as copying. */
export async function cellsLivedIn(control: Reader, organizationId: string): Promise<string[]> {
  const rows = await control.rows<{ cell: string }>(
    `select cell from control.routes where organization_id = $1
     union select unnest(array[source, destination]) from control.operations
       where organization_id = $1 and kind = 'move' and stage <> 'begun'`,
    [organizationId],
  );
  return rows.map(({ cell }) => cell);
}

/** Its route, claims, users and memberships go with its row. */
export async function removeOrganization(tx: Session, receipt: Receipt): Promise<void> {
  const id = [receipt.organizationId];
  await tx.run('insert into control.erasure_receipts values ($1, $2)', [...id, receipt]);
  await tx.run(
    `update control.operations set purged_at = now() where organization_id = $1 and purged_at is null`,
    id,
  );
  await tx.run('delete from control.organizations where id = $1', id);
}

export async function findReceipt(control: Reader, organizationId: string): Promise<Receipt | undefined> {
  const query = 'select receipt from control.erasure_receipts where organization_id = $1';
  return (await control.rows<{ receipt: Receipt }>(query, [organizationId]))[0]?.receipt;
}
