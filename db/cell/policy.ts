import type { Residence } from '../../domain/fence';
import { ACCESSES, isReadOnly, refusalFor, type Access, type Decision } from '../../domain/refusal';
import { REASONS, STATES, stateNumber } from '../../domain/states';
import { one, type Database, type Reader } from '../postgres';

const RESIDENCES: Residence[] = ['home', 'incoming', 'away'];

/** Tabulates the guard's policy, so that SQL gives the same answers without a second copy of the rules. */
export async function writePolicy(cell: Database, maintenanceRoles: string[]): Promise<void> {
  const standings = STATES.flatMap((state) =>
    [null, ...REASONS].flatMap((reason) =>
      RESIDENCES.flatMap((residence) =>
        [false, true].map((maintenance) => ({ state, reason, residence, maintenance })),
      ),
    ),
  );
  const rows = standings.flatMap((standing) =>
    ACCESSES.map((access) => {
      const refusal = refusalFor(standing, access);
      const key = { ...standing, state: stateNumber(standing.state), reason: standing.reason ?? '', access };
      return { ...key, ...refusal, retry_after: refusal?.retryAfterSeconds, read_only: isReadOnly(standing) };
    }),
  );
  await cell.transaction(async (tx) => {
    await tx.run('update cellwright.cell set maintenance_roles = $1', [maintenanceRoles]);
    await tx.run('delete from cellwright.policy');
    await tx.run(
      'insert into cellwright.policy select * from jsonb_populate_recordset(null::cellwright.policy, $1)',
      [JSON.stringify(rows)],
    );
  });
}

export function decide(cell: Reader, organizationId: string, access: Access): Promise<Decision> {
  return one(
    cell,
    `select status is null as allowed, status, code, message, retry_after as "retryAfterSeconds", read_only as "readOnly"
     from cellwright.decide($1, $2)`,
    [organizationId, access],
  );
}

export async function setMaintenance(cell: Reader, enabled: boolean): Promise<void> {
  await cell.rows(
    `with changed as (update cellwright.cell set maintenance = $1, fence_version = fence_version + 1 returning fence_version)
     select setval('cellwright.latest_fence_version', fence_version) from changed`,
    [enabled],
  );
}

export async function inMaintenance(cell: Reader): Promise<boolean> {
  return (await one<{ maintenance: boolean }>(cell, 'select maintenance from cellwright.cell')).maintenance;
}
