import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { choosePassword, choosePort, HOST } from './directory';
import { findPrograms } from './programs';
import { prepareDirectory, startServer, type Server } from './server';

export interface ValkeyServer extends Server {
  url: string;
}

export async function startValkey(options: { directory: string }): Promise<ValkeyServer> {
  const { valkey } = await findPrograms();
  const directory = await prepareDirectory(options.directory);
  const password = choosePassword(join(directory, 'password'));
  const port = await choosePort(join(directory, 'port'));
  const url = `redis://default:${password}@${HOST}:${port}`;

  // In a file, since anyone can read a command line.
  const config = join(directory, 'valkey.conf');
  const settings = [`bind ${HOST}`, `port ${port}`, `requirepass ${password}`, 'appendonly yes', 'save ""'];
  writeFileSync(config, settings.join('\n'), { mode: 0o600 });

  const server = await startServer({
    name: 'Valkey',
    directory,
    command: [valkey, config, '--dir', directory],
    stopSignal: 'TERM',
    async probe() {
      const client = new Redis(url, { retryStrategy: null, commandTimeout: 5000 });
      // The ping rejects with the same news.
      client.on('error', () => {});
      await client.ping();
      await client.quit();
    },
  });
  return { ...server, url };
}
