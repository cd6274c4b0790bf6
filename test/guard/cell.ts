import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'pg';
import { writeFence } from '../../db/cell/fence';
import { migrateCell } from '../../db/cell/migrate';
import { Database } from '../../db/postgres';
import { GUARD_LEASE_MS, type Standing } from '../../domain/fence';
import { UNADOPTED } from '../../domain/refusal';
import { createDatabase } from '../support/servers';

/** Fails as the fence trigger does. */
export const HIT_FENCE = `do $$ begin raise sqlstate 'CW001'; end $$`;

/** As long as a drain waits, and a little for the timer's rounding. */
export const leaseEnds = () => sleep(GUARD_LEASE_MS + 2);

export async function createCell() {
  const url = await createDatabase('eu-1');
  const pool = new Pool({ connectionString: url });
  const database = new Database('the cell', url);
  await migrateCell(database);
  let revision = 0;

  const write = (organizationId: string, standing: Partial<Standing>) =>
    writeFence(database, {
      ...UNADOPTED,
      ...standing,
      organizationId,
      revision: ++revision,
      epoch: 0,
      gates: [],
    });

  /** Returns once no guard may act on the standing before. */
  const set = (organizationId: string, standing: Partial<Standing>) =>
    write(organizationId, standing).then(leaseEnds);

  return { url, pool, write, set, close: () => Promise.all([pool.end(), database.close()]) };
}

export type Cell = Awaited<ReturnType<typeof createCell>>;
