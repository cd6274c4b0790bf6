import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { Pool } from 'pg';
import { createGuard, currentOrganization, type Resolver } from '../../guard';
import { createDatabase } from '../support/servers';
import { type Cell, createCell, HIT_FENCE } from './cell';

let cell: Cell;
let send: Awaited<ReturnType<typeof serve>>;
const listening: Server[] = [];
const logger = { warn: jest.fn() };

async function serve(pool: Pool, resolve: Resolver<Record<string, string>> = (request) => request.params.id) {
  const guard = createGuard({ pool, logger });
  const app = express();
  app.use('/:id', guard.requests(resolve), express.json());
  app.post('/:id/overtaken', async (request) => {
    await cell.write(request.params.id, request.body);
    await pool.query(HIT_FENCE).catch((cause) => {
      throw new Error('Query failed', { cause });
    });
  });
  app.post('/:id/broken', () => pool.query('select 1 / 0'));
  app.all('/:id', async (_request, response) => {
    await pool.query('select');
    response.json({ organization: currentOrganization() });
  });
  app.use(guard.errors, (error, _request, response, _next) =>
    response.status(500).json({ own: error.message }),
  );

  const server = app.listen(0, '127.0.0.1');
  listening.push(server);
  await once(server, 'listening');
  return async (method: string, path: string, body = {}) => {
    const response = await fetch(`http://127.0.0.1:${(server.address() as AddressInfo).port}/${path}`, {
      method,
      headers: { 'content-type': 'application/json' },
      ...(method === 'POST' && { body: JSON.stringify(body) }),
    });
    return {
      status: response.status,
      retryAfter: response.headers.get('retry-after'),
      readOnly: response.headers.get('x-organization-read-only'),
      body: await response.text(),
    };
  };
}

beforeAll(async () => {
  cell = await createCell();
  send = await serve(cell.pool);
});
afterAll(async () => {
  for (const server of listening) server.close();
  await cell.close();
});

test.each([
  ['Sequelize', (original) => ({ original })],
  ['Prisma', (cause) => ({ code: 'P2039', meta: { driverAdapterError: { cause } } })],
])("the fence's error is found where %s puts it, and no other is taken for it", async (_library, wrap) => {
  const guard = createGuard({ pool: cell.pool, logger });
  expect(await guard.refusalOf(await cell.pool.query(HIT_FENCE).catch(wrap))).toMatchObject({ status: 503 });
  expect(await guard.refusalOf(await cell.pool.query('select 1 / 0').catch(wrap))).toBeNull();
});

test('each of many concurrent requests sees its own organization, adopted or not', async () => {
  await cell.set('9007199254740993', {});
  const ids = ['9007199254740993', ...Array.from({ length: 30 }, (_, n) => `tenant-${n}`)];
  const answers = await Promise.all(ids.map((id) => send('POST', id)));
  expect(answers.map(({ body }) => JSON.parse(body).organization)).toEqual(ids);
});

describe.each(['read_only_initialization', 'read_only'] as const)('in %s', (state) => {
  test.each([
    ['migration', 503, '60'],
    ['incident', 503, '60'],
    ['isolation', 403, null],
    ['billing', 403, null],
    ['legal', 403, null],
  ] as const)(
    'a hold for %s refuses writes with %i, and nothing else',
    async (reason, status, retryAfter) => {
      await cell.set('held', { state, reason });
      for (const method of ['POST', 'PUT', 'PATCH', 'DELETE']) {
        const answer = await send(method, 'held');
        expect(answer).toMatchObject({ status, retryAfter, readOnly: 'true' });
        expect(JSON.parse(answer.body)).toMatchObject({ status, code: 'organization_read_only' });
        expect(answer.body).not.toMatch(new RegExp(`${reason}|cell|migrat|move`, 'i'));
      }
      for (const method of ['GET', 'HEAD', 'OPTIONS']) {
        expect(await send(method, 'held')).toMatchObject({ status: 200, readOnly: 'true' });
      }
      expect(await send('POST', 'neighbour')).toMatchObject({ status: 200, readOnly: null });

      await cell.set('held', {});
      expect(await send('POST', 'held')).toMatchObject({ status: 200, readOnly: null });
    },
  );
});

test.each(['unconfirmed', 'soft_deleted', 'deletion_in_progress'] as const)(
  '%s takes no writes',
  async (state) => {
    await cell.set('unusable', { state });
    expect(await send('POST', 'unusable')).toMatchObject({ status: 403, retryAfter: null });
  },
);

test.each(['incoming', 'away'] as const)(
  'a copy that is %s sends even readers to try again',
  async (residence) => {
    await cell.set('elsewhere', { residence, state: 'read_only', reason: 'legal' });
    for (const method of ['GET', 'POST']) {
      expect(await send(method, 'elsewhere')).toMatchObject({ status: 503, retryAfter: '1' });
    }
  },
);

test('a write overtaken by a freeze gets the refusal of that freeze', async () => {
  const answer = await send('POST', 'sued/overtaken', { state: 'read_only', reason: 'legal' });
  expect(answer).toMatchObject({ status: 403, readOnly: 'true' });
});

test('a write that met a fence which is open again may be retried', async () => {
  expect(await send('POST', 'thawed/overtaken')).toMatchObject({ status: 503, retryAfter: '60' });
});

test("other errors reach the application's own handler", async () => {
  expect(await send('POST', 'any/broken')).toMatchObject({ status: 500, body: '{"own":"division by zero"}' });
});

test('a resolver may be asynchronous, give a number, or find no organization', async () => {
  await cell.set('7', { state: 'read_only', reason: 'billing' });
  const numeric = await serve(cell.pool, async (request) => Number(request.params.id) || undefined);
  expect((await numeric('POST', '7')).status).toBe(403);
  expect(await numeric('POST', 'sign-up')).toMatchObject({ status: 200, body: '{}' });
  expect(await numeric('POST', '9007199254740993')).toMatchObject({
    status: 500,
    body: expect.stringContaining('below 2^53'),
  });
});

test('where the fences cannot be read, writes are refused, reads go on, and the cause is logged once', async () => {
  const pool = new Pool({ connectionString: await createDatabase('eu-1') });
  const blind = await serve(pool);
  expect(await blind('POST', '1')).toMatchObject({ status: 503, retryAfter: '1' });
  expect((await blind('GET', '1')).status).toBe(200);
  expect(logger.warn.mock.calls.map(([{ err }]) => err.code)).toEqual(['42P01']);
  await pool.end();
});
