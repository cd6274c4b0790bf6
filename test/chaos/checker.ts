// Judges a run by the writers' ledgers and the stores themselves. It uses none of the product's own code.
import { CELLS, type CellName } from '../support/deployment';
import { countOrphans, rowsOf, tryWrite } from '../support/forge';
import { until } from '../support/servers';
import type { Ledger } from './application';
import type { Rig } from './rig';

export const TOKEN = /[0-9a-f]{8}-[0-9a-f-]{27}/g;

export interface Subject {
  id: string;
  /** Its rows before the writers began. They change none of these. */
  seeded: string[];
  ledger: Ledger;
  /** Where the operations' own answers say that it must be, in turn. Empty once it is erased. */
  homes: CellName[];
}

/** Promises that must hold at once. */
export async function brokenPromises(
  { deployment }: Rig,
  { id, seeded, ledger, homes }: Subject,
): Promise<string[]> {
  const home = homes.at(-1);
  const route = await deployment.get(`/v1/topology/classify?type=organization&value=${id}`);
  const broken = route.cell === home ? [] : [`routing of ${id} names ${route.cell}, not ${home}`];
  if (!home) return broken;

  const rows = new Set(await rowsOf(deployment, home, id));
  const copies = new Map<string, number>();
  for (const [token] of [...rows].join().matchAll(TOKEN)) copies.set(token, (copies.get(token) ?? 0) + 1);
  const copiesOf = (token) => copies.get(token) ?? 0;
  const lost = ledger.writes.filter(({ token }) => !ledger.deletions.has(token) && copiesOf(token) !== 2);
  const revived = [...ledger.deletions].filter(
    ([token, acknowledged]) => acknowledged && copiesOf(token) > 0,
  );
  const missing = lost.length + revived.length + seeded.filter((row) => !rows.has(row)).length;
  if (missing > 0) broken.push(`lost ${missing} writes of ${id}`);

  // Each write needs a turn of its cell, no earlier than that of any write acknowledged before it was sent.
  const firstAcknowledged: number[] = [];
  for (const { cell, sentAt, acknowledgedAt } of ledger.writes) {
    const turn = homes.indexOf(
      cell,
      Math.max(
        0,
        firstAcknowledged.findLastIndex((time) => time < sentAt),
      ),
    );
    if (turn === -1) return [...broken, `two cells took writes of ${id}`];
    firstAcknowledged[turn] ??= acknowledgedAt;
  }
  return broken;
}

/** What may take a moment to go, since purges and late jobs follow an operation. */
async function leftovers(
  { deployment, application }: Rig,
  { id, ledger, homes }: Subject,
): Promise<string[]> {
  const home = homes.at(-1);
  const found: string[] = [];
  for (const cell of CELLS) {
    const traces = await deployment.sql(
      cell,
      `select 'log' as what from cellwright.changes where organization_id = $1
       union select 'range' from cellwright.copy_ranges where organization_id = $1
       union select 'gate ' || gate from cellwright.gates where organization_id = $1 and ($2 or gate <> 'sealed')
       union select 'paused migration' from batched_background_migrations where status <> 1
       union select 'session' from pg_stat_activity where application_name like 'cellwright %' and state like 'idle in%'`,
      [id, cell === home],
    );
    if (cell !== home && (await rowsOf(deployment, cell, id)).length > 0) traces.push({ what: 'copy' });
    if ((await countOrphans(deployment, cell)) > 0) traces.push({ what: 'orphan' });
    found.push(...traces.map(({ what }) => `${what} in ${cell}`));

    const waiting = (await application.cells[cell].queue.getJobs(['waiting', 'delayed', 'active']))
      .filter((job) => job?.data.meta.organizationId === id)
      .map((job) => job.data.token);
    const unaccounted = ledger.jobs.filter(
      (token) => !application.finishedJobs.has(token) && !waiting.includes(token),
    );
    if (cell === home && unaccounted.length > 0) found.push(`${unaccounted.length} lost jobs`);
    if (cell !== home && waiting.length > 0) found.push(`job in ${cell}`);
    if (new Set(waiting).size < waiting.length) found.push(`doubled job in ${cell}`);
  }
  const control = await deployment.sql(
    'control',
    `select 'hold' as what from control.holds where organization_id = $1
     union select 'job in transit' from control.jobs_in_transit where organization_id = $1
     union select 'operation' from control.operations where organization_id = $1 and finished_at is null`,
    [id],
  );
  return [...found, ...control.map(({ what }) => what)].map((what) => `${what} of ${id}`);
}

export async function lastingLeftovers(rig: Rig, subject: Subject): Promise<string[]> {
  let found: string[] = [];
  await until(async () => (found = await leftovers(rig, subject)).length === 0).catch((error) => {
    if (found.length === 0) throw error;
  });
  const home = subject.homes.at(-1);
  if (home && (await tryWrite(rig.deployment, home, subject.id)) !== 'written')
    found.push(`${subject.id} is not writable`);
  return found;
}

/** A neighbour is never refused, though a restart of its server fails its writes. */
export function disturbances({ id, ledger }: Subject): string[] {
  const refused = ledger.refusals.filter(({ code }) => ['CW001', '40001', '40P01', '55P03'].includes(code));
  return refused.length > 0 ? [`neighbour ${id} was refused`] : [];
}
