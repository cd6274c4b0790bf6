import { Refusal } from '../../domain/errors';
import type { Claim, HeldClaim, Reservation, Route } from '../../domain/topology';
import { batched } from '../batched';
import type { Reader, Session } from '../postgres';

/** Takes all of these claims or, by failing the transaction, none. Claiming one's own again changes nothing. */
export async function claim(
  tx: Session,
  organizationId: string,
  claims: Claim[],
  confirmed: boolean,
): Promise<void> {
  // In one order, so that two batches cannot deadlock.
  const held = await tx.rows<Claim & { ours: boolean }>(
    `insert into control.claims as c (type, value, organization_id, confirmed)
     select distinct type, value, $2, $3::boolean from jsonb_to_recordset($1) wanted(type text, value text) order by 1, 2
     on conflict (type, value) do update set confirmed = c.confirmed
     returning type, value, organization_id = $2 as ours`,
    [asJson(claims), organizationId, confirmed],
  );
  const taken = held.find(({ ours }) => !ours);
  if (taken) throw new Refusal('claim_taken', `That ${taken.type} is taken.`);
}

/** For a record that Cellwright keeps. The caller holds the organization, which may not have the name yet either. */
export async function claimAnew(tx: Session, organizationId: string, claims: Claim[]): Promise<void> {
  const [own] = await findClaims(tx, organizationId, claims);
  if (own) throw new Refusal('claim_taken', `That ${own.type} is taken.`);
  await claim(tx, organizationId, claims, true);
}

const NAMED = `organization_id = $1
  and (type, value) in (select type, value from jsonb_to_recordset($2) named(type text, value text))`;

/**
 * Claims a batch. Those of the types `inCell` are only reserved, until their records are found; reserving one
 * again starts its time anew. Returns whether any is reserved.
 */
export async function reserve(
  tx: Session,
  { id, organizationId }: Reservation,
  claims: Claim[],
  inCell: string[],
  forMs: number,
): Promise<boolean> {
  await claim(tx, organizationId, claims, false);
  const fresh = `${NAMED} and not confirmed`;
  const batch = [organizationId, asJson(claims), inCell];
  await tx.run(
    `update control.claims set confirmed = true, reservation = null, expires_at = null
     where ${fresh} and type <> all ($3)`,
    batch,
  );
  const reserved = await tx.run(
    `update control.claims set reservation = $4, expires_at = now() + $5 * interval '1 ms'
     where ${fresh} and type = any ($3)`,
    [...batch, id, forMs],
  );
  return reserved > 0;
}

export function findClaims(control: Reader, organizationId: string, claims: Claim[]): Promise<HeldClaim[]> {
  return control.rows(`select type, value, confirmed from control.claims where ${NAMED} order by 1, 2`, [
    organizationId,
    asJson(claims),
  ]);
}

/** Leaves alone those that are another organization's. */
export function release(tx: Session, organizationId: string, claims: Claim[]): Promise<number> {
  return tx.run(`delete from control.claims where ${NAMED}`, [organizationId, asJson(claims)]);
}

/** Waits for a change to the organization that is under way. */
export async function awaitChanges(control: Reader, organizationId: string): Promise<void> {
  await control.rows('select from control.organizations where id = $1 for share', [organizationId]);
}

export function reservedClaims(
  control: Reader,
  { id, organizationId }: Reservation,
): Promise<(Claim & { overdue: boolean })[]> {
  return control.rows(
    `select type, value, expires_at < now() as overdue from control.claims
     where organization_id = $1 and reservation = $2`,
    [organizationId, id],
  );
}

/** Touches only claims that are still this reservation's. */
export async function settle(
  tx: Session,
  { id, organizationId }: Reservation,
  found: Claim[],
  lapsed: Claim[],
): Promise<void> {
  await tx.run(
    `update control.claims set confirmed = true, reservation = null, expires_at = null
     where ${NAMED} and reservation = $3`,
    [organizationId, asJson(found), id],
  );
  await tx.run(`delete from control.claims where ${NAMED} and reservation = $3`, [
    organizationId,
    asJson(lapsed),
    id,
  ]);
}

export type Classify = (claim: Claim) => Promise<Route | null>;

export function classifier(control: Reader): Classify {
  async function findRoutes(claims: readonly Claim[]): Promise<(Route | null)[]> {
    const rows = await control.rows<{ route: Route | null }>(
      `select control.classify(type, value) as route
       from unnest($1::text[], $2::text[]) with ordinality asked(type, value, n) order by n`,
      [
        claims.map(({ type }) => type),
        claims.map(({ type, value }) => (type === 'organization' ? value : value.toLowerCase())),
      ],
    );
    return rows.map(({ route }) => route);
  }
  return batched(findRoutes);
}

function asJson(claims: Claim[]): string {
  return JSON.stringify(claims.map(({ type, value }) => ({ type, value: value.toLowerCase() })));
}
