import { chmodSync, existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import getPort from 'get-port';
import { Pool } from 'pg';
import { postgresAccount } from '../../cli/stack/processes';
import { startServer } from '../../cli/stack/server';
import { createGuard } from '../../guard';
import { CELLS, useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { query, until } from '../support/servers';
import { useOrdinaryRoles } from './roles';

const program = [...process.env.PATH!.split(delimiter), '/usr/sbin']
  .map((it) => join(it, 'pgbouncer'))
  .find(existsSync);
if (!program) process.stderr.write('PgBouncer is not installed, so its test is skipped.\n');

(program ? describe : describe.skip)('behind PgBouncer in transaction mode', () => {
  const deployment = useDeployment(forge, 'prepare');
  const closers: (() => unknown)[] = [];
  afterAll(async () => {
    for (const close of closers.toReversed()) await close();
  });

  /** With one server connection, every client inherits whatever another left on it. */
  async function pooled(url) {
    const { hostname, port, pathname, username, password } = new URL(url);
    const directory = mkdtempSync(join(tmpdir(), 'cellwright-pgbouncer-'));
    const listen = await getPort({ host: '127.0.0.1' });
    chmodSync(directory, 0o755);
    writeFileSync(
      join(directory, 'pgbouncer.ini'),
      `[databases]\napp = host=${hostname} port=${port} dbname=${pathname.slice(1)} user=${username} password=${password}
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${listen}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n`,
    );
    const connectionString = `postgres://${username}@127.0.0.1:${listen}/app`;
    const server = await startServer({
      name: 'PgBouncer',
      directory,
      account: postgresAccount(),
      command: [program!, join(directory, 'pgbouncer.ini')],
      stopSignal: 'TERM',
      probe: () => query(connectionString, 'select'),
    });
    const pool = new Pool({ connectionString }).on('error', () => {});
    closers.push(
      () => rmSync(directory, { recursive: true }),
      () => server.stop(),
      () => pool.end(),
    );
    return { pool, guard: createGuard({ pool }) };
  }

  test('a move under writes loses none, and leaves no setting or lock on the connection', async () => {
    const { appUrl } = await useOrdinaryRoles(deployment);
    await deployment.ok('install');
    await deployment.start('serve');
    const id = await addOrganization(deployment);
    const cells = await Promise.all(CELLS.map((cell) => pooled(appUrl(cell))));
    const acknowledged: string[] = [];
    const leaks: unknown[] = [];
    const stop = new AbortController();
    const writers = [...cells, ...cells].map(async ({ pool, guard }) => {
      while (!stop.signal.aborted) {
        if (await guard.check(id, 'write')) continue;
        await pool
          .query(`insert into projects (organization_id, name) values ($1, 'live') returning id`, [id])
          .then(
            ({ rows }) => acknowledged.push(rows[0].id),
            // Until a move fences the destination, its foreign key refuses the write.
            (error) => expect(['CW001', '23503']).toContain(error.code),
          );
        const left = await pool.query(`
          select name from unnest('{admitted,locks,mover}'::text[]) name where current_setting('cellwright.' || name, true) <> ''
          union all select locktype from pg_locks where pid = pg_backend_pid() and locktype = 'advisory'`);
        leaks.push(...left.rows);
      }
    });
    closers.push(() => stop.abort());
    await until(() => acknowledged.length > 5);
    const move = await deployment.move(id);
    const atSwitch = acknowledged.length;
    await until(() => acknowledged.length > atSwitch + 5);
    stop.abort();
    await Promise.all(writers);

    expect(move.status).toBe('done');
    const arrived = await deployment.sql('eu-2', `select id from projects where name = 'live'`);
    expect(arrived.map((row) => String(row.id)).sort()).toEqual(acknowledged.sort());
    expect(leaks).toEqual([]);
  });
});
