import { Refusal } from '../../domain/errors';
import type { Database, Reader, Session } from '../postgres';
import { BEGIN, getOrganization, type OrganizationRecord } from './organizations';
import { holdCandidate } from './people/joining';
import { addMember } from './people/members';

/** Organizations are created one at a time, so that each sees the ids and cells that the others took. */
export function inTurnToCreate<T>(control: Database, create: (tx: Session) => Promise<T>): Promise<T> {
  const begin = `${BEGIN}; set local lock_timeout = '5s'; select pg_advisory_xact_lock(hashtext('control.creation'))`;
  return control.transaction(create, { begin });
}

/** Of these cells, the first of those with the fewest organizations. */
export async function emptiestCell(control: Reader, cells: string[]): Promise<string | undefined> {
  const [emptiest] = await control.rows<{ name: string }>(
    `select name from unnest($1::text[]) with ordinality c(name, n)
     order by (select count(*) from control.routes where cell = name), n limit 1`,
    [cells],
  );
  return emptiest?.name;
}

export async function insertOrganization(tx: Session, id: string, cell: string): Promise<OrganizationRecord> {
  // Not isolated, so that existing users can join it.
  await tx.run('insert into control.organizations (id) values ($1)', [id]);
  await tx.run('insert into control.routes (organization_id, cell) values ($1, $2)', [id, cell]);
  return getOrganization(tx, id);
}

export async function addFirstOwner(tx: Session, organizationId: string, userId: number): Promise<void> {
  const owner = await holdCandidate(tx, organizationId, { userId });
  if (owner?.kind !== 'human')
    throw new Refusal('invalid_request', `There is no user ${userId} to own it, or that is a bot.`);
  if (owner.isAcrossBoundary)
    throw new Refusal(
      'cannot_join',
      `User ${userId} can own no other organization: their home is isolated or being erased.`,
    );
  if (owner.state !== 'active') throw new Refusal('cannot_join', `User ${userId} is ${owner.state}.`);
  await addMember(tx, organizationId, userId, 'owner');
}
