import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { startRouter } from '../../dist/cli/demo/router';
import { until } from '../support/servers';

const MIB = 1024 * 1024;
const READ_ONLY = { status: 503, code: 'organization_read_only' };
const ELSEWHERE = { status: 503, code: 'organization_unavailable' };

const closers: (() => unknown)[] = [];
afterEach(async () => {
  for (const close of closers.splice(0).toReversed()) await close();
});

async function listen(listener: RequestListener) {
  const server = createServer(listener).listen(0, '127.0.0.1');
  await once(server, 'listening');
  closers.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Answers as the test tells it to. The demo's test puts the router before real cells and a real move. */
async function startCell() {
  const cell = {
    address: '',
    refusal: null as { status: number; code?: string } | null,
    refused: [] as string[],
    served: [] as string[],
  };
  cell.address = await listen((request, response) => {
    const name = request.url!.split('/')[3]!;
    const { refusal } = cell;
    (refusal ? cell.refused : cell.served).push(name);
    if (refusal) {
      if (refusal.code) response.setHeader('X-Organization-Refusal', refusal.code);
      response.writeHead(refusal.status).end('refused');
    } else if (name === 'crash') request.socket.destroy();
    else if (name === 'endless') response.write('first');
    else void text(request).then((body) => response.end(body));
  });
  return cell;
}

/** The router as a process of its own, before two cells. */
async function scene(limits: Record<string, string> = { HOLD_MS: '600000' }) {
  const [source, destination] = await Promise.all([startCell(), startCell()]);
  const control = { status: 200, asked: 0, route: { address: source.address, epoch: 1 } };
  const apiUrl = await listen((_, response) => {
    control.asked++;
    response.writeHead(control.status).end(JSON.stringify(control.route));
  });
  const directory = mkdtempSync(join(tmpdir(), 'cellwright-router-'));
  closers.push(() => rmSync(directory, { recursive: true }));
  const router = await startRouter(directory, { apiUrl, token: 'token' }, limits);
  closers.push(() => router.stop());

  const read = (name = 'read', id = '1') => fetch(`${router.url}/organizations/${id}/${name}`);
  const write = (name: string, body = name, signal?: AbortSignal) =>
    fetch(`${router.url}/organizations/1/${name}`, { method: 'POST', body, signal });
  const holding = (count: number) =>
    until(async () => {
      const { held } = JSON.parse(await (await fetch(`${router.url}/healthz`)).text());
      return held.requests === count;
    }, `${count} held requests`);
  const move = () => {
    control.route = { address: destination.address, epoch: 2 };
    source.refusal = ELSEWHERE;
  };
  return { source, destination, control, read, write, holding, move };
}

test('held writes reach the new cell once each, oldest first, and only the oldest probes', async () => {
  const { source, destination, write, holding, move } = await scene();
  source.refusal = READ_ONLY;
  const names = ['a', 'b', 'c'];
  const answers: Promise<Response>[] = [];
  for (const name of names) await holding(answers.push(write(name)));
  await until(() => source.refused.length > 10, 'several probes');
  expect(source.refused.filter((name) => name !== 'a')).toEqual(['b', 'c']);

  move();
  source.refusal = READ_ONLY; // It has not heard of the switch yet.
  expect(await Promise.all(answers.map(async (answer) => (await answer).text()))).toEqual(names);
  expect(destination.served[0]).toBe('a');
  expect(destination.served.toSorted()).toEqual(names);
});

test('without holding, a refusal is passed on, but a stale route is still corrected', async () => {
  const { source, destination, control, read, write, move } = await scene({});
  await read();
  source.refusal = ELSEWHERE;
  expect((await write('a')).status).toBe(503);
  move();
  expect((await read()).status).toBe(200);

  control.route = { address: source.address, epoch: 1 };
  destination.refusal = ELSEWHERE;
  await read();
  destination.refusal = null;
  expect((await read('after-an-older-epoch')).status).toBe(200);
  expect(source.refused).toEqual(['a', 'read']);
});

test('known routes outlive the control plane', async () => {
  const { source, control, read, write, holding } = await scene();
  await read();
  await read();
  expect(control.asked).toBe(1);

  control.status = 500;
  source.refusal = ELSEWHERE;
  const answer = write('a');
  await holding(1);
  source.refusal = null;
  expect((await answer).status).toBe(200);
  expect((await read('read', '2')).status).toBe(503);
  control.status = 404;
  expect((await read('read', '2')).status).toBe(404);
});

test("nothing but the guard's 503 is sent twice", async () => {
  const { source, write } = await scene();
  expect((await write('crash')).status).toBe(502);
  expect(source.served).toEqual(['crash']);
  for (const refusal of [{ status: 503 }, { status: 500 }, { ...READ_ONLY, status: 403 }]) {
    source.refusal = refusal;
    expect((await write('a')).status).toBe(refusal.status);
  }
  expect(source.refused).toHaveLength(3);
});

test('a long freeze holds only its first writes, and the next pause is held again', async () => {
  const { source, write } = await scene({ HOLD_MS: '500' });
  source.refusal = READ_ONLY;
  expect(await (await write('first')).text()).toBe('refused');
  expect((await write('later')).status).toBe(503);
  source.refusal = null;
  await write('thawed');
  source.refusal = READ_ONLY;
  await write('next');

  const tries = (name: string) => source.refused.filter((each) => each === name).length;
  expect([tries('first') > 1, tries('later'), tries('next') > 1]).toEqual([true, 1, true]);
});

test('holding is bounded in count and bytes, and a client that hangs up is dropped', async () => {
  const { source, write, holding } = await scene({ HOLD_MS: '600000', HOLD_REQUESTS: '2', HOLD_BYTES: '10' });
  source.refusal = READ_ONLY;
  const kept = write('kept');
  await holding(1);
  expect((await write('too-heavy')).status).toBe(503);
  const client = new AbortController();
  const gone = write('gone', 'gone', client.signal);
  await holding(2);
  expect((await write('x')).status).toBe(503);

  client.abort();
  await expect(gone).rejects.toThrow('aborted');
  await holding(1);
  source.refusal = null;
  await kept;
  await holding(0);
  expect(source.served).toEqual(['kept']);
});

test('large bodies and responses are streamed, and a large body is never held', async () => {
  const { source, read, write } = await scene();
  const body = 'abcdefg'.repeat(MIB);
  expect((await (await write('large', body)).text()) === body).toBe(true);
  const reader = (await read('endless')).body!.getReader();
  expect(Buffer.from((await reader.read()).value).toString()).toBe('first');
  await reader.cancel();

  source.refusal = READ_ONLY;
  expect((await write('large', body)).status).toBe(503);
  expect(source.refused).toEqual(['large']);
});
