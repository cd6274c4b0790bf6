import type { Pool } from 'pg';
import type { Residence, Standing } from '../../domain/fence';
import { type Reason, stateNamed } from '../../domain/states';

export interface Standings {
  /** While the cell's fence version stays at this value, no standing has changed. */
  version: string;
  maintenance: boolean;
  /** Leaves out the organizations that have no fence. */
  byOrganization: Map<string, Standing>;
}

interface Row {
  version: string;
  maintenance: boolean;
  replica: boolean;
  id: string | null;
  state: number;
  reason: Reason | null;
  residence: Residence;
}

/** One unnamed statement: it has one snapshot, and leaves nothing on the session for a pooler to lose. */
export async function readStandings(pool: Pool, ids: string[], timeoutMs: number): Promise<Standings> {
  const query = {
    text: `select c.fence_version::text as version, c.maintenance, pg_is_in_recovery() as replica,
                  f.organization_id as id, f.state, f.reason, f.residence
           from cellwright.cell c
           left join cellwright.fences f on f.organization_id = any($1::text[])`,
    values: [ids],
    // Makes the pool discard a connection that has gone silent.
    query_timeout: timeoutMs,
  };
  const { rows } = await pool.query<Row>(query);
  const [cell] = rows;
  if (!cell) throw new Error('The table cellwright.cell is empty.');
  if (cell.replica) throw new Error("A replica's fences may be out of date. Connect to the cell's primary.");

  const byOrganization = new Map<string, Standing>();
  for (const { id, state, reason, residence } of rows) {
    if (id !== null) byOrganization.set(id, { state: stateNamed(state), reason, residence });
  }
  return { version: cell.version, maintenance: cell.maintenance, byOrganization };
}

/** Whether the fence trigger raised this error, or one that a library wrapped in it. */
export function isFenceError(error: unknown): boolean {
  const seen = new Set<unknown>();
  let link = error as Record<string, unknown> | null | undefined;
  while (link && !seen.has(link)) {
    if (link.code === 'CW001') return true;
    seen.add(link);
    // GraphQL, Sequelize and Prisma each have names of their own for the cause.
    link = (link.cause ??
      link.originalError ??
      link.original ??
      link.meta ??
      link.driverAdapterError) as typeof link;
  }
  return false;
}
