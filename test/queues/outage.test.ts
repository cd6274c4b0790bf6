import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { startValkey } from '../../cli/stack/valkey';
import { queueSchema } from '../../domain/config';
import { openJobStore } from '../../queues/open';
import { servers } from '../support/servers';
import { closing, of, openCell } from './cells';

/** A store that reaches its cell through a proxy, which can drop or ignore connections. */
async function behindProxy() {
  const cell = openCell();
  const target = new URL(cell.config.url);
  const sockets: Socket[] = [];
  let mode = 'up';
  const server = createServer((client) => {
    sockets.push(client.on('error', () => {}));
    if (mode === 'down') client.destroy();
    if (mode !== 'up') return;
    const upstream = connect(Number(target.port), target.hostname).on('error', () => {});
    sockets.push(upstream);
    client.pipe(upstream).pipe(client);
  });
  await once(closing(server).listen(0, '127.0.0.1'), 'listening');
  closing({ close: () => sockets.forEach((socket) => socket.destroy()) });
  const url = new URL(target);
  url.port = String((server.address() as AddressInfo).port);
  const become = (next: string) => {
    mode = next;
    for (const socket of sockets) {
      if (mode === 'down') socket.destroy();
      if (mode === 'silent') socket.unpipe();
    }
  };
  return { cell, become, store: closing(openJobStore('eu-1', { ...cell.config, url: url.href })) };
}

test.each(['down', 'silent'])('rejects while Redis is %s, then sees what it missed', async (outage) => {
  const { cell, become, store } = await behindProxy();
  const watch = store.watch('1');
  await watch.read();
  become(outage);
  await expect(watch.read()).rejects.toThrow(/^Redis of cell eu-1 \(127\.0\.0\.1:\d+\) failed: \S/);
  await cell.queue('new').add('missed', of('1'));
  become('up');
  expect((await watch.read()).counts).toEqual({ queued: 1 });
});

test('rejects when Redis never answers a new connection', async () => {
  const { become, store } = await behindProxy();
  become('silent');
  await expect(store.watch('1').read()).rejects.toThrow(/timed out/);
});

test('keeps a wrong password out of the error', async () => {
  const { config } = openCell();
  const url = Object.assign(new URL(config.url), { username: 'nobody', password: 'hunter2' }).href;
  const reading = closing(openJobStore('eu-1', { ...config, url }))
    .watch('1')
    .read();
  await expect(reading).rejects.toThrow(/WRONGPASS/);
  await expect(reading).rejects.not.toThrow(/hunter2/);
  await expect(reading).rejects.not.toHaveProperty('cause');
});

test('rejects a database that does not exist, and does not read another', async () => {
  const { config } = openCell();
  const store = closing(openJobStore('eu-1', { ...config, url: new URL('/9999', config.url).href }));
  await expect(store.watch('1').read()).rejects.toThrow(/out of range/);
});

test.each(['bullmq', 'sidekiq'])('refuses a replica as a %s store, until it is promoted', async (kind) => {
  const directory = mkdtempSync(join(tmpdir(), 'cellwright-replica-'));
  closing({ close: () => rmSync(directory, { recursive: true }) });
  const server = await startValkey({ directory });
  closing({ close: () => server.stop() });
  const redis = new Redis(server.url);
  closing({ close: () => redis.quit() });
  const { hostname, port } = new URL(servers.valkey['eu-1']);
  await redis.replicaof(hostname, port);

  const watch = closing(openJobStore('eu-1', queueSchema.parse({ kind, url: server.url }))).watch('1');
  await expect(watch.read()).rejects.toThrow('name a standalone primary');
  await redis.replicaof('NO', 'ONE');
  expect((await watch.read()).counts).toEqual({});
});
