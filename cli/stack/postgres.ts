import { spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  closeSync,
  existsSync,
  mkdirSync,
  openSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Client } from 'pg';
import { choosePassword, choosePort, HOST } from './directory';
import { postgresAccount, spawnOptions, type Account } from './processes';
import { findPrograms } from './programs';
import { prepareDirectory, startServer, type Server } from './server';

export interface PostgresServer extends Server {
  /** The superuser's URL for the database `postgres`. */
  url: string;
}

export async function startPostgres(options: {
  directory: string;
  fsync?: boolean;
}): Promise<PostgresServer> {
  const { postgres } = await findPrograms();
  const directory = await prepareDirectory(options.directory);
  const account = postgresAccount();
  const password = choosePassword(join(directory, 'password'));
  if (!existsSync(join(directory, 'data'))) await createCluster(postgres, directory, account);

  const port = await choosePort(join(directory, 'port'));
  const url = `postgres://postgres:${password}@${HOST}:${port}/postgres`;
  const settings = {
    listen_addresses: HOST,
    port,
    unix_socket_directories: '',
    max_connections: 200,
    max_prepared_transactions: 20,
    fsync: options.fsync ?? true,
  };
  const server = await startServer({
    name: 'PostgreSQL',
    directory,
    account,
    command: [
      postgres,
      '-D',
      join(seenBy(account, directory), 'data'),
      ...Object.entries(settings).map(([name, value]) => `--${name}=${value}`),
    ],
    // SIGTERM would wait for every client to leave.
    stopSignal: 'INT',
    async probe() {
      const client = new Client({ connectionString: url, ssl: false, connectionTimeoutMillis: 5000 });
      await client.connect();
      await client.end();
    },
  });
  return { ...server, url };
}

/**
 * Another account may be barred from the directories above ours, as it is from root's home. It inherits ours
 * as descriptor 3, and Linux lets it in through that, so nobody's permissions have to be loosened.
 */
function seenBy(account: Account | undefined, directory: string): string {
  return account && process.platform === 'linux' ? '/proc/self/fd/3' : directory;
}

async function createCluster(postgres: string, directory: string, account?: Account): Promise<void> {
  // Renamed when complete, so that an interrupted initdb is never taken for a cluster.
  const draft = join(directory, 'draft');
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { mode: 0o700 });
  if (account) {
    chmodSync(directory, 0o711);
    for (const path of [draft, join(directory, 'password')]) chownSync(path, account.uid, account.gid);
  }

  const path = seenBy(account, directory);
  const descriptor = openSync(directory, 'r');
  const initdb = spawn(
    join(dirname(postgres), 'initdb'),
    [
      `--pgdata=${join(path, 'draft')}`,
      `--pwfile=${join(path, 'password')}`,
      '--username=postgres',
      '--auth=scram-sha-256',
      '--encoding=UTF8',
      '--locale=C',
      '--no-sync',
    ],
    { ...spawnOptions(account), stdio: ['ignore', 'ignore', 'pipe', descriptor] },
  );
  closeSync(descriptor);
  const [errors] = await Promise.all([text(initdb.stderr!), once(initdb, 'exit')]);
  if (initdb.exitCode !== 0)
    throw new Error(`Could not create a PostgreSQL cluster in ${directory}:\n${errors}`);
  renameSync(draft, join(directory, 'data'));
}
