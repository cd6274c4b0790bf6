import { spawn, spawnSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { queueSchema } from '../../domain/config';
import { openJobStore } from '../../queues/open';
import { closing } from '../queues/cells';
import { servers } from '../support/servers';

export const hasSidekiq = spawnSync('ruby', ['-e', 'require "sidekiq"; require "pg"']).status === 0;
export const NEXT_WEEK = Math.floor(Date.now() / 1000) + 7 * 24 * 3600 + 0.125;

/** Sidekiq's keys have no prefix, so each test file takes a database of its own. */
export const urlOf = (name, database: number) => new URL(`/${database}`, servers.valkey[name]).href;

export async function openCell(name: 'eu-1' | 'eu-2', database: number, settings = {}) {
  const url = urlOf(name, database);
  const redis = new Redis(url);
  closing({ close: () => redis.quit() });
  await redis.flushdb();
  const store = closing(openJobStore(name, queueSchema.parse({ kind: 'sidekiq', url, ...settings })));
  return {
    url,
    redis,
    store,
    counts: async (id = '1') => (await store.watch(id).read()).counts,
    push: (...jobs: string[]) => redis.multi().sadd('queues', 'default').lpush('queue:default', jobs).exec(),
  };
}

export const job = (organizationId: unknown, rest = {}) =>
  JSON.stringify({
    class: 'MailWorker',
    queue: 'default',
    args: [],
    retry: true,
    jid: randomBytes(12).toString('hex'),
    created_at: Date.now() / 1000,
    'meta.organization_id': organizationId,
    ...rest,
  });

/** Starts a real Sidekiq. Given a cell's database, it runs the middleware. */
export function startSidekiq(url: string, database?: string) {
  const program = 'require "sidekiq/cli"; Sidekiq::CLI.instance.tap(&:parse).run';
  const child = spawn('ruby', ['-e', program, '--', '-r', join(__dirname, 'application.rb'), '-c', '3'], {
    env: { ...process.env, REDIS_URL: url, CELL_DATABASE: database },
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(child, 'exit');
  const sidekiq = closing({ log: '', close: () => (child.kill('SIGKILL'), exited) });
  child.stdout.on('data', (chunk) => (sidekiq.log += chunk));
  return sidekiq;
}
