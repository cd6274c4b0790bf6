// What a DBA would do instead, on databases that Cellwright has never touched.
import { equal } from 'node:assert/strict';
import { pipeline } from 'node:stream/promises';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import { escapeLiteral } from 'pg';
import { withClient } from '../cli/demo/application';
import { openQueue, startApplications } from './applications';
import { keyOf, MOVER, sql, TABLES } from './data';
import { CELLS, type Cells, type Lab } from './lab';
import { repeat, timed, until } from './measure';
import { MARGIN_MS } from './moves';
import { Writer } from './writer';

export interface Replicated {
  wholeMs: number;
  verifiedPauseMs: number;
  unverifiedPauseMs: number;
}

const owned = (table: string): string => `${keyOf(table)} = ${MOVER}`;

/** An ordered md5 of every table, on both sides and all tables at once. */
async function compare(cells: Cells): Promise<void> {
  await Promise.all(
    TABLES.map(async (table) => {
      const query = `select md5(string_agg(md5(t::text), '' order by id)) from ${table} t where ${owned(table)}`;
      const [source, copy] = await Promise.all(CELLS.map((cell) => sql(cells[cell], query)));
      equal(copy![0]!.md5, source![0]!.md5, `The copy of ${table} differs.`);
    }),
  );
}

function copyTable(cells: Cells, table: string, tuned: boolean): Promise<void> {
  const format = tuned ? '(format binary)' : '';
  return withClient(cells['eu-1'], (source) =>
    withClient(cells['eu-2'], async (destination) => {
      if (tuned) await destination.query('set session_replication_role = replica');
      await pipeline(
        source.query(copyTo(`copy (select * from ${table} where ${owned(table)}) to stdout ${format}`)),
        destination.query(copyFrom(`copy ${table} from stdin ${format}`)),
      );
    }),
  );
}

/** Copies and compares a frozen tenant: table by table or, tuned, all at once in binary with foreign keys off. */
export function runbook(lab: Lab, tuned: boolean): Promise<number> {
  return lab.scope(async () => {
    const cells = await lab.cells(lab.data(1));
    return timed(async () => {
      if (tuned) await Promise.all(TABLES.map((table) => copyTable(cells, table, tuned)));
      else for (const table of TABLES) await copyTable(cells, table, tuned);
      await compare(cells);
    });
  });
}

export function replications(lab: Lab): Promise<Replicated[]> {
  async function setWalLevel(level: string): Promise<void> {
    const source = lab.postgres['eu-1'];
    await sql(source.url, `alter system set wal_level = ${level}`);
    await source.restart();
  }
  return lab.scope(async () => {
    await setWalLevel('logical');
    lab.defer(() => setWalLevel('replica'));
    // The launcher would otherwise wait up to 5 s before it starts a worker.
    await sql(lab.postgres['eu-2'].url, `alter system set wal_retrieve_retry_interval = '100ms'`);
    await sql(lab.postgres['eu-2'].url, 'select pg_reload_conf()');
    return repeat(lab.settings.runs, () => lab.scope(() => replicate(lab)));
  });
}

async function subscribe(lab: Lab, { 'eu-1': source, 'eu-2': destination }: Cells): Promise<void> {
  // A row filter may use only columns of the replica identity.
  for (const table of TABLES.slice(1))
    await sql(source, `alter table ${table} replica identity using index ${table}_by_tenant`);
  await sql(
    source,
    `create publication tenant for table ${TABLES.map((it) => `${it} where (${owned(it)})`).join()}`,
  );
  await sql(
    destination,
    `create subscription tenant connection ${escapeLiteral(source)} publication tenant with (binary)`,
  );
  lab.defer(() => sql(destination, 'drop subscription tenant'));
  await withClient(destination, (client) =>
    until(
      'the first copy',
      async () => !(await client.query(`select from pg_subscription_rel where srsubstate <> 'r'`)).rowCount,
      50,
    ),
  );
}

/** Waits for a last write to arrive, which is sooner than the subscriber would report it, and moves the sequence. */
function catchUp(cells: Cells): Promise<void> {
  return withClient(cells['eu-1'], (source) =>
    withClient(cells['eu-2'], async (destination) => {
      const { rows } = await source.query<{ name: string }>(
        `update organizations set name = nextval('notes_id_seq') where id = ${MOVER} returning name`,
      );
      const arrived = `select setval('notes_id_seq', name::bigint) from organizations where name = $1`;
      await until('the subscriber', async () => (await destination.query(arrived, [rows[0]!.name])).rowCount);
    }),
  );
}

/** One subscription gives both pauses: a rehearsal without the checksum, then the switch with it. */
async function replicate(lab: Lab): Promise<Replicated> {
  const cells = await lab.cells(lab.data(1));
  const addresses = await startApplications(lab, cells, { guarded: false });
  const queue = openQueue(lab, 'eu-1');
  const writer = new Writer(addresses['eu-1'], MOVER);
  lab.defer(() => writer.stop());

  async function freeze(finish?: () => Promise<void>): Promise<number> {
    await writer.flow(MARGIN_MS);
    const since = performance.now();
    await writer.pause(async () => {
      await until('the jobs', async () => (await queue.getJobCountByTypes('waiting', 'active')) === 0);
      await catchUp(cells);
      await finish?.();
    });
    await writer.flow(0);
    return writer.longestGap(since);
  }

  await writer.flow(MARGIN_MS);
  const copyMs = await timed(() => subscribe(lab, cells));
  const unverifiedPauseMs = await freeze();
  const verifiedPauseMs = await freeze(async () => {
    await compare(cells);
    writer.origin = addresses['eu-2'];
  });
  await writer.verify(cells['eu-2']);
  return { wholeMs: copyMs + verifiedPauseMs, verifiedPauseMs, unverifiedPauseMs };
}
