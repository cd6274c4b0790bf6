import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';

/** Stands on loopback before a test server, and can act as if that were down or silent. */
export async function startProxy(port: number) {
  let mode = 'up';
  const sockets = new Set<Socket>();
  const server = createServer((client) => {
    if (mode === 'down') return void client.destroy();
    const upstream = connect(port, '127.0.0.1');
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ] as const) {
      sockets.add(from);
      from.on('data', (data) => mode === 'up' && to.write(data)).on('error', () => {});
      from.on('close', () => sockets.delete(from) && to.destroy());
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
  return { address: `127.0.0.1:${(server.address() as AddressInfo).port}`, set, close };
}
