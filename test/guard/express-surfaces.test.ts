import { parse } from 'graphql';
import { createGuard, gitCommandStance, graphqlSurface, registrySurface } from '../../guard';
import { createCell, leaseEnds } from './cell';

const BOTH = 'query Read { a } mutation Write { b }';

test.each([
  ['read', { body: { query: '{ mutation } # mutation', extensions: { client: 'web' } } }],
  ['read', { body: { query: BOTH, operationName: 'Read' } }],
  ['read', { method: 'GET', query: { query: '{ a }' } }],
  ['write', { method: 'GET', query: { query: 'mutation { b }' } }],
  ['write', { body: { query: BOTH } }],
  ['write', { body: { query: BOTH, operationName: 'Write' } }],
  ['write', { body: { query: 'query A { a } mutation A { b }', operationName: 'A' } }],
  ['write', { body: { query: BOTH, operationName: 'Read' }, query: { operationName: 'Write' } }],
  ['write', { body: [{ query: '{ a }' }, { query: 'mutation { b }' }] }],
  ['write', { body: { query: '{ a }', documentId: 'stored' } }],
  ['write', { body: { query: '{ a }', extensions: { persistedQuery: {} } } }],
  ['write', { body: { query: '{ a' } }],
  ['write', {}],
])('GraphQL takes for a %s: %j', (stance, request) => {
  expect(graphqlSurface(parse).stance({ method: 'POST', query: {}, ...request } as never)).toBe(stance);
});

test.each([
  ['read', { body: { scope: 'repository:a:pull repository:host:5000/b:pull' } }],
  ['write', { body: { scope: 'repository:a:push,pull repository:b:pull' } }],
  ['write', {}],
])('a posted token request is a %s: %j', (stance, request) => {
  expect(registrySurface.stance({ method: 'POST', query: {}, ...request } as never)).toBe(stance);
});

test.each([
  ['read', "git-upload-pack 'a.git'"],
  ['read', "git upload-archive 'a.wiki.git'"],
  ['read', 'git-lfs-authenticate a.git download'],
  ['write', 'git-lfs-authenticate a.git upload download'],
  ['write', "git-receive-pack 'git-upload-pack a.git'"],
  ['write', ''],
])('an SSH command is a %s: %s', (stance, command) => {
  expect(gitCommandStance(command)).toBe(stance);
});

test('a thaw counts at once, and maintenance covers ids that no fence could have', async () => {
  const cell = await createCell();
  const guard = createGuard({ pool: cell.pool });
  await cell.set('7', { state: 'read_only', reason: 'migration' });
  expect(await guard.check(7, 'write')).toMatchObject({ status: 503 });
  await cell.write('7', {});
  expect(await guard.check(7, 'write')).toBeNull();

  await cell.pool.query('update cellwright.cell set maintenance = true, fence_version = fence_version + 1');
  await leaseEnds();
  for (const id of ['7', '', 'a\0b']) expect(await guard.check(id, 'exempt')).toMatchObject({ status: 503 });
  await cell.close();
});
