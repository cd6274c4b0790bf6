import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { query } from '../support/servers';
// The built files, since the example runs as a process of its own.
import { cellwright, withDeployment } from '../../dist/cli/demo/deployment';

const directory = mkdtempSync(join(tmpdir(), 'cellwright-cutover-'));
afterAll(() => rmSync(directory, { recursive: true }));

const seeds = [
  { name: 'Moving', issues: 2000 },
  { name: 'Held', issues: 8 },
  { name: 'Deleted', issues: 8 },
];
const FINISHED = `select from background_migrations where status = 'finished'`;
const unfilled = (id: number) =>
  `select id from issues where organization_id = ${id} and search_title is distinct from lower(title)`;

test('a move cancels a running pipeline, and its destination finishes the backfill that it interrupted', async () => {
  const signal = AbortSignal.timeout(150_000);
  async function untilFound(url: string, sql: string) {
    while ((await query(url, sql)).length === 0) await sleep(50, null, { signal });
  }

  await withDeployment({ directory, seeds, signal }, async ({ stack, configFile, routerUrl }) => {
    const { 'eu-1': source, 'eu-2': destination } = stack.postgres;
    for (const cell of [source, destination]) {
      await untilFound(cell, FINISHED);
      await query(cell, 'alter table pipelines alter steps set default 1000000');
    }
    // The source starts over, too slowly to finish within this test.
    await query(
      source,
      `update issues set search_title = null; delete from migration_batches;
       update background_migrations set status = 'active', batch_size = 1`,
    );
    await cellwright(configFile, ['freeze', '2', '--reason', 'incident'], signal);
    await cellwright(configFile, ['org', 'soft-delete', '3'], signal);
    await fetch(`${routerUrl}/organizations/1/projects/1/pipelines`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ref: 'main' }),
    });
    await untilFound(source, `select from pipelines where status = 'running' and steps_done > 0`);
    await untilFound(source, `select from migration_batches where status = 'done'`);

    // The drain waits for the pipeline's job, so the move ends only if that has stopped.
    await cellwright(configFile, ['move', '1', '--to', 'eu-2', '--auto-approve'], signal);
    expect(await query(destination, 'select status from pipelines')).toEqual([{ status: 'canceled' }]);

    await untilFound(destination, FINISHED);
    expect(await query(destination, 'select id from issues')).toHaveLength(2000);
    expect(await query(destination, unfilled(1))).toEqual([]);

    // The source goes on, past the copy left there and the deleted organization, and through the hold.
    const left = await query(source, `${unfilled(1)} order by id`);
    expect(left.length).toBeGreaterThan(0);
    await query(source, 'update background_migrations set batch_size = 500');
    await untilFound(source, FINISHED);
    expect(await query(source, `${unfilled(1)} order by id`)).toEqual(left);
    expect(await query(source, unfilled(2))).toEqual([]);
    expect(await query(source, unfilled(3))).toHaveLength(8);
  });
}, 180_000);
