import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** Stands on loopback before a test server, and can act as if that were down or silent. */
export async function startProxy(port: number) {
  let mode = 'up';
  const sockets = new Set<Socket>();
  const muted = new WeakSet<Socket>();
  let afterCommit: 'cut' | 'mute' | undefined;
  const server = createServer((client) => {
    if (mode === 'down') return void client.destroy();
    const upstream = connect(port, '127.0.0.1');
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(from);
      from.setNoDelay().on('error', () => {});
      from.on('data', (data) => {
        if (mode !== 'up' || muted.has(from)) return;
        to.write(data);
        if (!afterCommit || from !== client || !data.includes('commit\0')) return;
        // The server commits, and the client never hears of it.
        muted.add(client).add(upstream);
        if (afterCommit === 'cut')
          upstream.once('data', () => client.destroy()).once('data', () => upstream.destroy());
        afterCommit = undefined;
      });
      from.on('close', () => sockets.delete(from) && !muted.has(from) && to.destroy());
    }
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');

  function set(next: 'up' | 'down' | 'silent') {
    // A connection that has lost bytes is of no further use.
    if (next === 'down' || mode === 'silent') for (const socket of sockets) socket.destroy();
    mode = next;
  }
  function close() {
    set('down');
    server.close();
  }
  return {
    address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
    set,
    close,
    /** The connections open now carry nothing more, not even their end. New ones work. */
    mute: () => sockets.forEach((socket) => muted.add(socket)),
    cut: () => sockets.forEach((socket) => socket.destroy()),
    afterNextCommit: (what: typeof afterCommit) => void (afterCommit = what),
  };
}
