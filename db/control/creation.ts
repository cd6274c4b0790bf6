import { Refusal } from '../../domain/errors';
import type { Actor } from '../../domain/lifecycle';
import { stateNumber } from '../../domain/states';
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

export interface Tenant {
  id: string;
  isolated: boolean;
}

/** Registers those not yet known as active in `cell`, and returns their ids. */
export async function registerTenants(
  tx: Session,
  cell: string,
  tenants: Tenant[],
  actor: Actor,
): Promise<string[]> {
  const rows = await tx.rows<{ id: string }>(
    `with tenants as (
       select * from jsonb_to_recordset($1) t(id text, isolated boolean)
     ), rechecked as (
       update control.organizations o set isolated = t.isolated from tenants t, control.routes r
       where o.id = t.id and t.isolated <> o.isolated and r.organization_id = o.id and r.cell = $2
     ), added as (
       insert into control.organizations (id, state, isolated) select id, $3, isolated from tenants
       on conflict do nothing returning id
     ), routed as (
       insert into control.routes (organization_id, cell) select id, $2 from added
     )
     insert into control.audit_events (organization_id, event, actor, details)
     select id, 'adopt', $4, jsonb_build_object('cell', $2::text) from added returning organization_id as id`,
    [JSON.stringify(tenants), cell, stateNumber('active'), actor],
  );
  return rows.map((row) => row.id);
}
