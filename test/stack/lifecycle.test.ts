import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { Redis } from 'ioredis';
import { startStack } from '../../cli/stack';
import { startPostgres } from '../../cli/stack/postgres';
import { startValkey } from '../../cli/stack/valkey';
import { query, until } from '../support/servers';
import { scratchDirectory } from './scratch';

async function listening(url: string) {
  const { hostname, port } = new URL(url);
  const socket = connect(Number(port), hostname);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

async function valkey(url: string, command: string, ...args: string[]) {
  const client = new Redis(url).on('error', () => {});
  return client.call(command, ...args).finally(() => client.disconnect());
}

async function temporal<T>(address: string, use: (client: Client) => Promise<T>) {
  const connection = await Connection.connect({ address });
  return use(new Client({ connection })).finally(() => connection.close());
}

test('a stack has its directory to itself, and the next one finds its data at the same URLs', async () => {
  const directory = scratchDirectory();
  const first = await startStack({ directory });
  const urls = [...Object.values(first.postgres), ...Object.values(first.valkey), first.temporalUiUrl];
  try {
    await expect(startStack({ directory })).rejects.toThrow(`already running in ${directory}`);
    await query(first.postgres['eu-1'], 'CREATE TABLE kept AS SELECT 1 AS n');
    await valkey(first.valkey['eu-2'], 'SET', 'kept', 'yes');
    await temporal(first.temporalAddress, (client) =>
      client.workflow.start('kept', { workflowId: 'kept', taskQueue: 'unread' }),
    );
  } finally {
    await first.stop();
  }
  expect(await Promise.all(urls.map(listening))).not.toContain(true);
  expect(statSync(directory).mode & 0o777).toBe(0o700);

  const second = await startStack({ directory });
  try {
    expect(
      await query(first.postgres['eu-1'], 'SELECT n, current_setting($1) AS fsync FROM kept', ['fsync']),
    ).toEqual([{ n: 1, fsync: 'on' }]);
    expect(await valkey(first.valkey['eu-2'], 'GET', 'kept')).toBe('yes');
    const workflow = await temporal(first.temporalAddress, (client) =>
      client.workflow.getHandle('kept').describe(),
    );
    expect(workflow.status.name).toBe('RUNNING');
  } finally {
    await second.stop();
  }
}, 120_000);

test('a server that cannot start shows its log, and the others are stopped', async () => {
  const directory = scratchDirectory({ 'valkey-eu-2/appendonlydir/appendonly.aof.manifest': 'nonsense\n' });
  await expect(startStack({ directory })).rejects.toThrow(/Valkey did not start.*Invalid AOF manifest/s);

  const names = readdirSync(directory);
  expect(names).toHaveLength(6);
  const ports = names.map((name) => readFileSync(join(directory, name, 'port'), 'utf8'));
  expect(await Promise.all(ports.map((port) => listening(`tcp://127.0.0.1:${port}`)))).not.toContain(true);
});

test('a single server restarts on its port, and refuses a wrong password', async () => {
  const postgres = await startPostgres({ directory: scratchDirectory(), fsync: false });
  const queue = await startValkey({ directory: scratchDirectory() });
  const guessing = (url: string) => Object.assign(new URL(url), { password: 'guess' }).href;
  try {
    await Promise.all([postgres.restart(), queue.restart()]);
    await expect(query(guessing(postgres.url), 'SELECT 1')).rejects.toThrow('password authentication failed');
    await expect(valkey(guessing(queue.url), 'PING')).rejects.toThrow('WRONGPASS');
  } finally {
    await Promise.all([postgres.stop(), queue.stop()]);
  }
});

describe('when the process that started it ends', () => {
  // The built code, since plain Node cannot load TypeScript.
  const owner = `
    require(${JSON.stringify(join(__dirname, '../../dist/cli/stack/postgres'))})
      .startPostgres({ directory: process.argv[1], fsync: false })
      .then(() => process.send('ready'));
    process.on('message', () => process.exit());
  `;
  const directory = scratchDirectory();

  test.each(['exit', 'SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'] as const)(
    'by %s, a server shuts down cleanly',
    async (end) => {
      const child = spawn(process.execPath, ['-e', owner, directory], {
        stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
      });
      await once(child, 'message');
      // PostgreSQL removes this file at the end of a clean shutdown.
      const running = () => existsSync(join(directory, 'data/postmaster.pid'));
      expect(running()).toBe(true);

      if (end === 'exit') child.send('exit');
      else child.kill(end);
      await until(() => !running(), 'PostgreSQL to shut down');
    },
  );
});
