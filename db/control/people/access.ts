import { decide, MAX_CHECKS, type Check, type Facts, type Verdict } from '../../../domain/people/access';
import { Refusal } from '../../../domain/errors';
import { stateNamed } from '../../../domain/states';
import type { Reader } from '../../postgres';

type StoredFacts = Omit<Facts, 'organizationState'> & { organizationState: number };

/** May these users do these things in this organization, and why? One query, so one snapshot, answers them all. */
export async function checkAccess(
  control: Reader,
  organizationId: string,
  checks: Check[],
): Promise<Verdict[]> {
  if (checks.length > MAX_CHECKS)
    throw new Refusal('invalid_request', `A batch holds at most ${MAX_CHECKS} checks.`);
  const rows = await control.rows<{ facts: StoredFacts | null }>(
    `select control.access_facts($1, user_id, resource_id) as facts
     from unnest($2::bigint[], $3::bigint[]) with ordinality c(user_id, resource_id, n) order by n`,
    [organizationId, checks.map(({ userId }) => userId), checks.map(({ resourceId }) => resourceId)],
  );
  return rows.map(({ facts }, index) =>
    decide(
      checks[index]!,
      facts ? { ...facts, organizationState: stateNamed(facts.organizationState) } : undefined,
    ),
  );
}
