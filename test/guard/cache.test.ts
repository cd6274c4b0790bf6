import { performance } from 'node:perf_hooks';
import { Pool } from 'pg';
import { GUARD_LEASE_MS } from '../../domain/fence';
import { UNADOPTED } from '../../domain/refusal';
import { StandingCache } from '../../guard/cache';
import { until } from '../support/servers';
import { type Cell, createCell, leaseEnds } from './cell';

const FROZEN = { state: 'read_only', reason: 'incident', residence: 'home' } as const;

let cell: Cell;
let pool: Pool;
let cache: StandingCache;
let queries: number;
const logger = { warn: jest.fn() };

beforeAll(async () => {
  cell = await createCell();
});
afterAll(() => cell.close());

beforeEach(() => {
  queries = 0;
  logger.warn.mockClear();
  pool = new Pool({ connectionString: cell.url, max: 1 }).on('acquire', () => queries++);
  cache = new StandingCache(pool, logger);
});
afterEach(async () => {
  jest.restoreAllMocks();
  await pool.end();
});

/** Stops the monotonic clock, so that a test says how old the cache is. */
function stopClock() {
  let now = 0;
  jest.spyOn(performance, 'now').mockImplementation(() => now);
  return (ms: number) => (now += ms);
}

test('concurrent misses share their queries', async () => {
  await cell.write('shared-7', FROZEN);
  const ids = Array.from({ length: 200 }, (_, n) => `shared-${n % 50}`);
  const standings = await Promise.all(ids.map((id) => cache.get(id)));
  expect(standings).toEqual(ids.map((id) => (id === 'shared-7' ? FROZEN : UNADOPTED)));
  expect(queries).toBe(2);
});

test('the lease runs from when the query was sent, yet a slow answer serves the caller who waited for it', async () => {
  const advance = stopClock();
  const asked = cache.get('slow');
  advance(GUARD_LEASE_MS);
  expect(await asked).toEqual(UNADOPTED);
  expect(cache.peek('slow')).toBeUndefined();
});

test('a caller does not share a query sent more than a lease before it asked', async () => {
  const advance = stopClock();
  const first = cache.get('late');
  advance(GUARD_LEASE_MS);
  await Promise.all([first, cache.get('late')]);
  expect(queries).toBe(2);
});

test('use renews every entry ahead of time, with one query', async () => {
  const advance = stopClock();
  await Promise.all([cache.get('a'), cache.get('b')]);
  queries = 0;

  expect(cache.peek('a')).toEqual(UNADOPTED);
  advance(GUARD_LEASE_MS * 0.6);
  expect(cache.peek('a')).toEqual(UNADOPTED);
  await until(() => queries === 1 && pool.idleCount === 1);

  advance(GUARD_LEASE_MS * 0.45);
  expect(cache.peek('b')).toEqual(UNADOPTED);
  expect(queries).toBe(1);
});

test("a renewal on one organization's behalf does not keep another's old standing", async () => {
  const advance = stopClock();
  await Promise.all([cache.get('quiet'), cache.get('busy')]);
  await cell.write('quiet', FROZEN);
  advance(GUARD_LEASE_MS);

  await cache.get('busy');
  expect(cache.peek('quiet')).toBeUndefined();
  expect(await cache.get('quiet')).toEqual(FROZEN);
});

test('more organizations than fit are all answered, and the oldest forgotten', async () => {
  stopClock();
  const standings = await Promise.all(Array.from({ length: 12_000 }, (_, n) => cache.get(`many-${n}`)));
  expect(standings).not.toContain(null);
  expect(standings.filter((_, n) => cache.peek(`many-${n}`)).length).toBeLessThanOrEqual(10_000);
});

test('an id that PostgreSQL would reject does not fail the query it would share', async () => {
  const standings = await Promise.all(['first', 'nul\0', 'third'].map((id) => cache.get(id)));
  expect(standings).toEqual([UNADOPTED, UNADOPTED, UNADOPTED]);
});

test('it gives up when the pool has no connection to spare, and recovers', async () => {
  await cache.get('starved');
  const hog = await pool.connect();
  await leaseEnds();
  expect(await cache.get('starved')).toBeNull();
  hog.release();
  expect(await cache.get('starved')).toEqual(UNADOPTED);
});

test('it gives up on a query that hangs, and hands the connection back', async () => {
  const locker = await cell.pool.connect();
  try {
    await locker.query('begin; lock cellwright.cell');
    expect(await cache.get('hung')).toBeNull();
    expect((await pool.query('select 1 as one')).rows).toEqual([{ one: 1 }]);
    expect(logger.warn).toHaveBeenCalledTimes(1);
  } finally {
    locker.release(true);
  }
});
