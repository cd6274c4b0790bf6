import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from 'pg';
import { withClient } from './application';
import { type Table, TEXT_COLUMN, type Write } from './traffic';

/** What clients were promised, beside what a cell holds. */
export interface Tally {
  writes: { acknowledged: number; found: number };
  jobs: { accepted: number; run: number; canceled: number };
}

/** Looks for each write by id and text. Jobs may still be running, so it waits up to `patienceMs` for them. */
export function tally(
  url: string,
  writes: Write[],
  patienceMs: number,
  signal?: AbortSignal,
): Promise<Tally> {
  return withClient(url, async (client) => {
    let found = 0;
    for (const table of Object.keys(TEXT_COLUMN) as Table[]) found += await count(client, table, writes);

    const accepted = writes.filter(({ table }) => table === 'pipelines').length;
    const deadline = performance.now() + patienceMs;
    for (;;) {
      const run = await count(client, 'pipelines', writes, `status = 'passed'`);
      const canceled = await count(client, 'pipelines', writes, `status = 'canceled'`);
      if (run + canceled === accepted || performance.now() > deadline) {
        return { writes: { acknowledged: writes.length, found }, jobs: { accepted, run, canceled } };
      }
      await sleep(100, undefined, { signal });
    }
  });
}

async function count(client: Client, table: Table, writes: Write[], condition = 'true'): Promise<number> {
  const wanted = writes.filter((write) => write.table === table);
  const { rows } = await client.query<{ count: number }>(
    `select count(*)::integer from ${table}
     where (id, ${TEXT_COLUMN[table]}) in (select * from unnest($1::bigint[], $2::text[])) and ${condition}`,
    [wanted.map(({ id }) => id), wanted.map(({ text }) => text)],
  );
  return rows[0]!.count;
}

/** The longest time from `from` to `to` in which no write was acknowledged. */
export function longestGapMs(writes: Pick<Write, 'at'>[], from: number, to: number): number {
  const inside = writes.map(({ at }) => at).filter((at) => at > from && at < to);
  let longest = 0;
  let previous = from;
  for (const at of [...inside, to]) {
    longest = Math.max(longest, at - previous);
    previous = at;
  }
  return Math.round(longest);
}
