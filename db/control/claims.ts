import { Refusal } from '../../domain/errors';
import type { Claim } from '../../domain/topology';
import type { Session } from '../postgres';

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
    [
      JSON.stringify(claims.map(({ type, value }) => ({ type, value: value.toLowerCase() }))),
      organizationId,
      confirmed,
    ],
  );
  const taken = held.find(({ ours }) => !ours);
  if (taken) throw new Refusal('claim_taken', `That ${taken.type} is taken.`);
}
