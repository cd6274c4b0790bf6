import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { longestGapMs, tally } from '../../cli/demo/tally';
import { failuresOf } from '../../cli/demo/report';
import type { Write } from '../../cli/demo/traffic';
import { query, servers } from '../support/servers';
import { type Cell, createCell } from '../guard/cell';
// The built files, since the example runs as a process of its own.
import { createSchema, startApplication } from '../../dist/cli/demo/application';

const directory = mkdtempSync(join(tmpdir(), 'cellwright-example-'));
let cell: Cell;
let application: Awaited<ReturnType<typeof startApplication>>;

beforeAll(async () => {
  cell = await createCell();
  await createSchema(cell.url, [
    { name: 'First', issues: 4 },
    { name: 'Second', issues: 4 },
  ]);
  // A Valkey database of its own, since the example's queue has a fixed name.
  application = await startApplication(directory, {
    database: cell.url,
    redis: `${servers.valkey['eu-1']}/9`,
  });
});
afterAll(async () => {
  await application.stop();
  await cell.close();
  rmSync(directory, { recursive: true });
});

const post = (path: string, body: object) =>
  fetch(`${application.url}/organizations/${path}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });

async function write(table: Write['table'], parent: string, column: string): Promise<Write> {
  const response = await post(`1/${parent}/${table}`, { [column]: 'text' });
  expect(response.status).toBe(201);
  const { id } = (await response.json()) as { id: string };
  return { table, id, text: 'text', at: 0 };
}

test("the demo's tally finds the example's writes and jobs, and notices when one is lost", async () => {
  const note = await write('notes', 'issues/1', 'body');
  const writes = [
    note,
    await write('issues', 'projects/1', 'title'),
    await write('pipelines', 'projects/1', 'ref'),
  ];
  const whole = await tally(cell.url, writes, 30_000);
  expect(whole).toEqual({
    writes: { acknowledged: 3, found: 3 },
    jobs: { accepted: 1, run: 1, canceled: 0 },
  });

  const rest = { rowsMoved: 1, moveMs: 1, pauseMs: 1, writesAfterMove: 1, errors: 0 };
  const report = { ...rest, ...whole, neighbours: { ...whole, errors: 0 } };
  expect(failuresOf(report)).toEqual([]);

  await query(cell.url, `update pipelines set status = 'canceled'`);
  const canceled = await tally(cell.url, writes, 0);
  expect(canceled.jobs).toEqual({ accepted: 1, run: 0, canceled: 1 });
  expect(failuresOf({ ...report, ...canceled, neighbours: { ...canceled, errors: 0 } })).toEqual([
    "neighbours' jobs that never ran: 1",
  ]);

  await query(cell.url, `delete from notes where id = ${note.id}; update pipelines set status = 'pending'`);
  expect(failuresOf({ ...report, ...(await tally(cell.url, writes, 0)) })).toEqual([
    'acknowledged writes missing from the destination: 1',
    'accepted jobs that never ran: 1',
  ]);
});

test('the pause is the longest gap, even one that never ended', () => {
  expect(longestGapMs([{ at: 0 }, { at: 110 }, { at: 150 }, { at: 160 }], 100, 170)).toBe(40);
  expect(longestGapMs([{ at: 110 }], 100, 500)).toBe(390);
});

test("one organization cannot write under another's project or issue", async () => {
  expect((await post('2/projects/1/issues', { title: 'text' })).status).toBe(404);
  expect((await post('2/issues/1/notes', { body: 'text' })).status).toBe(404);
});

test('a frozen organization reads but does not write, however its id is spelt', async () => {
  await cell.set('2', { state: 'read_only_initialization', reason: 'incident' });
  expect((await post('2/projects/5/issues', { title: 'text' })).status).toBe(503);
  expect((await post('02/projects/5/issues', { title: 'text' })).status).toBe(400);
  expect(await (await fetch(`${application.url}/organizations/2/issues`)).json()).toHaveLength(4);

  await cell.set('2', {});
  expect((await post('2/projects/5/issues', { title: 'text' })).status).toBe(201);
});
