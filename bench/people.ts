// Times access checks and billable counts through the HTTP API, on a large directory and a stack of its own.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, chmodSync, rmSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { Client } from 'undici';
import { stringify } from 'yaml';
import { expectOk } from '../cli/demo/application';
import { cellwright, CLI } from '../cli/demo/deployment';
import { columns, count } from '../cli/output';
import { startStack, type Stack } from '../cli/stack';
import { choosePort, HOST } from '../cli/stack/directory';
import { startServer } from '../cli/stack/server';
import { Database } from '../db/postgres';
import type { BillableCount } from '../domain/people/billable';

const USERS = 100_000;
const RESOURCES = 10_000;
const DEPTH = 20;
const WARM_UP = 500;
const CHECKS = 3000;
const COUNTS = 5;

// Under the top-level group 1 hang chains of groups, each with a project at its end. Every tenth is under group 2.
const SEED = `
  select setseed(0.5);
  insert into control.resources (id, organization_id, kind, parent_id, ancestry, name, path)
  select id, '1', case when cardinality(ancestry) = ${DEPTH} then 'project' else 'group' end,
    ancestry[cardinality(ancestry) - 1], ancestry, 'r' || id, 'r' || id
  from generate_series(1, ${RESOURCES}) id, lateral (
    select case when id <= 2 then array[id] else (case when (id - 3) / ${DEPTH - 1} % 10 = 0 then 2 else 1 end)
      || array(select generate_series(id - (id - 3) % ${DEPTH - 1}, id)) end as ancestry) line;

  insert into control.users (username, home_organization_id, state)
  select 'u' || n, '1', case when n % 50 = 0 then 'blocked' else 'active' end from generate_series(1, ${USERS}) n;
  insert into control.organization_users (organization_id, user_id, role) select '1', id, 'member' from control.users;
  insert into control.memberships (resource_id, user_id, organization_id, role)
  select 1 + floor(random() * ${RESOURCES}), id, '1', 10 * (1 + floor(random() * 4))
  from control.users, generate_series(1, 3) on conflict do nothing;
  insert into control.shares (resource_id, group_id, max_role)
  select 3 + floor(random() * ${RESOURCES - 2}), id, 30 from control.resources
  where ancestry[1] = 2 and kind = 'group' order by id limit 900;
  update control.organizations set plan = 'ultimate'`;

async function run(url: string, ...statements: string[]): Promise<void> {
  const database = new Database('a database', url);
  for (const statement of statements) await database.rows(statement);
  await database.close();
}

/** Sorted milliseconds. */
async function time(times: number, work: (turn: number) => Promise<unknown>): Promise<number[]> {
  const taken = [];
  for (let turn = 0; turn < times; turn++) {
    const started = performance.now();
    await work(turn);
    taken.push(performance.now() - started);
  }
  return taken.sort((a, b) => a - b);
}

function quantile(sorted: number[], share: number): string {
  return `${sorted[Math.floor(sorted.length * share)]!.toFixed(1)} ms`;
}

async function measure(origin: string, token: string): Promise<void> {
  const client = new Client(origin);
  const headers = { authorization: `Bearer ${token}` };
  async function call(path: string, question?: object): Promise<unknown> {
    const method = question ? 'POST' : 'GET';
    const { statusCode, body } = await client.request({
      method,
      path,
      headers,
      body: JSON.stringify(question),
    });
    const answer = await json(body);
    if (statusCode !== 200) throw new Error(`${path} answered ${JSON.stringify(answer)}`);
    return answer;
  }

  // A different user each time, on a project at the full depth.
  const projects = Math.floor((RESOURCES - 2) / (DEPTH - 1));
  const check = (turn: number): Promise<unknown> =>
    call('/v1/organizations/1/access', {
      userId: 1 + ((turn * 7919) % USERS),
      resourceId: 2 + (DEPTH - 1) * (1 + (turn % projects)),
      action: 'read',
    });
  const rows = [];
  for (const [name, query] of [
    ['top-level group', '?groupId=1'],
    ['licence', ''],
  ]) {
    let billable = 0;
    const counts = await time(COUNTS, async () => {
      ({ billable } = (await call(`/v1/organizations/1/billable${query}`)) as BillableCount);
    });
    rows.push([
      `billable count, ${name}`,
      `median ${quantile(counts, 0.5)}`,
      `worst ${quantile(counts, 0.99)}`,
      `${count(billable)} billable`,
    ]);
  }
  await time(WARM_UP, check);
  const checks = await time(CHECKS, (turn) => check(WARM_UP + turn));
  rows.unshift([
    'access check',
    `median ${quantile(checks, 0.5)}`,
    `p99 ${quantile(checks, 0.99)}`,
    `${count(CHECKS)} in turn`,
  ]);
  await client.close();
  console.log(
    `${count(USERS)} users, ${count(RESOURCES)} groups and projects ${DEPTH} deep, ${availableParallelism()} cores`,
  );
  console.log(columns(rows));
}

async function bench(directory: string, { postgres, temporalAddress }: Stack): Promise<void> {
  const listen = `${HOST}:${await choosePort(join(directory, 'port'))}`;
  const token = randomUUID();
  const configFile = join(directory, 'cellwright.yml');
  const config = {
    control: postgres.control,
    temporal: { address: temporalAddress },
    api: { listen, adminToken: token },
    tenancy: 'tenancy.yml',
    cells: { 'eu-1': { database: postgres['eu-1'], queues: [] } },
  };
  writeFileSync(configFile, stringify(config), { mode: 0o600 });
  writeFileSync(
    join(directory, config.tenancy),
    stringify({ root: { table: 'public.organizations', key: 'id' }, tables: {} }),
  );

  await run(
    postgres['eu-1'],
    'create table organizations (id bigint primary key); insert into organizations values (1)',
  );
  for (const command of [['install'], ['adopt', '--cell', 'eu-1']])
    await cellwright(configFile, command, AbortSignal.timeout(60_000));
  await run(postgres.control, SEED, 'vacuum analyze');

  const api = await startServer({
    name: 'Cellwright',
    directory,
    command: [process.execPath, CLI, '--config', configFile, 'api'],
    stopSignal: 'TERM',
    probe: () => expectOk(`http://${listen}/readyz`),
  });
  await measure(`http://${listen}`, token).finally(() => api.stop());
}

async function main(): Promise<void> {
  const directory = mkdtempSync(join(tmpdir(), 'cellwright-bench-'));
  chmodSync(directory, 0o755); // PostgreSQL may run as another user.
  try {
    const stack = await startStack({ directory });
    await bench(directory, stack).finally(() => stack.stop());
  } finally {
    rmSync(directory, { recursive: true });
  }
}

void main();
