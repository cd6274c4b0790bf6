import { execFile } from 'node:child_process';
import { createHash, generateKeyPairSync, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { decodeJwt, SignJWT } from 'jose';
import { writeFence } from '../../db/cell/fence';
import { Database } from '../../db/postgres';
import { createSchema, startApplication } from '../../dist/cli/demo/application';
import { leaseEnds } from '../guard/cell';
import { useDeployment } from '../support/deployment';
import { servers } from '../support/servers';

const tenancy = readFileSync(join(__dirname, '../../example/tenancy.yml'), 'utf8');
const deployment = useDeployment({ schema: 'select', tenancy }, 'prepare');
const sql = (text: string) => deployment.sql('eu-1', text);
let application: Awaited<ReturnType<typeof startApplication>>;
let database: Database;
let revision = 1000;

const [HELD, NEIGHBOUR] = ['1', '2'];
const PROJECT = { [HELD]: 1, [NEIGHBOUR]: 5 };
const SECRETS = /migrat|incident|billing|legal|isolation|\bcell|eu-1|CW001/i;
const ada = { name: 'ada', password: 'correct horse' };
const object = { oid: createHash('sha256').update('large').digest('hex'), size: 5 };

/** Writes the fence itself, since a real freeze does not stay in its first state. */
async function fence(
  state,
  reason = null as unknown,
  gates = state === 'read_only' ? ['held'] : [],
  residence = 'home',
) {
  await writeFence(database, {
    organizationId: HELD,
    revision: ++revision,
    epoch: 0,
    residence,
    state,
    reason,
    gates,
  } as never);
  await leaseEnds();
}

async function send(id: string, method: string, path: string, body?: unknown, headers = {}) {
  const response = await fetch(`${application.url}/organizations/${id}/${path}`, {
    method,
    redirect: 'manual',
    headers: {
      'content-type': path.includes('/lfs/') ? 'application/vnd.git-lfs+json' : 'application/json',
      ...headers,
    },
    body: typeof body === 'object' ? JSON.stringify(body) : (body as string),
  });
  const text = await response.text();
  // A token is random, and so could spell anything.
  expect(
    JSON.stringify([...response.headers].filter(([name]) => name !== 'etag')) +
      text.replace(/token":"[^"]*"/, ''),
  ).not.toMatch(SECRETS);
  return {
    status: response.status,
    refusal: response.headers.get('x-organization-refusal'),
    readOnly: response.headers.get('x-organization-read-only'),
    retryAfter: response.headers.get('retry-after'),
    text,
  };
}

type Call = [method: string, path: string, body?: unknown, headers?: object];
const mutation = (id: string) =>
  `mutation Write { createIssue(projectId: ${PROJECT[id]}, title: "new") { id } }`;
const QUERY = 'query Read { issues { id } }';
const lfs = (id: string) => `projects/${PROJECT[id]}.git/info/lfs`;

const reads = (id: string): Call[] => [
  ['GET', ''],
  ['GET', `projects/${PROJECT[id]}`],
  ['GET', 'issues'],
  ['GET', 'pipelines'],
  ['POST', 'graphql', [{ query: QUERY }, { query: `${QUERY} ${mutation(id)}`, operationName: 'Read' }]],
  ['POST', `${lfs(id)}/objects/batch`, { operation: 'download', objects: [object] }],
  ['GET', `${lfs(id)}/objects/${object.oid}`],
  ['GET', `${lfs(id)}/locks`],
  ['GET', `registry/token?scope=repository:${id}/api:pull`],
  ['POST', 'session', ada],
];
const upload = (id: string): Call => [
  'PUT',
  `${lfs(id)}/objects/${object.oid}`,
  'large',
  { 'content-type': 'application/octet-stream' },
];
/** Those that the fence would stop as well. */
const rowWrites = (id: string): Call[] => [
  [
    'POST',
    `projects/${PROJECT[id]}`,
    'title=new',
    { 'content-type': 'application/x-www-form-urlencoded', accept: 'text/html' },
  ],
  ['POST', `projects/${PROJECT[id]}/issues`, { title: 'new' }],
  ['POST', `projects/${PROJECT[id]}/pipelines`, { ref: 'main' }],
  ['POST', 'graphql', [{ query: QUERY }, { query: mutation(id) }]],
  ['POST', `${lfs(id)}/locks`, { path: randomUUID() }],
  [
    'POST',
    `projects/${PROJECT[id]}.git/git-receive-pack`,
    '0000',
    { 'content-type': 'application/x-git-receive-pack-request' },
  ],
  ['POST', 'session', { name: randomUUID(), password: 'first time' }],
];
const writes = (id: string): Call[] => [
  ...rowWrites(id),
  upload(id),
  ['POST', `${lfs(id)}/objects/batch`, { operation: 'upload', objects: [object] }],
  ['POST', `${lfs(id)}/objects/verify`, object],
  ['POST', `${lfs(id)}/locks/verify`, {}],
  ...['pull,push', 'delete', '*'].map((actions): Call => [
    'GET',
    `registry/token?scope=repository:${id}/web:pull&scope=repository:${id}/api:${actions}`,
  ]),
];

async function expectAll(id: string, calls: Call[], expected: object) {
  for (const call of calls) {
    const answer = await send(id, ...call);
    expect({ call, ok: answer.status < 400, ...answer }).toMatchObject(expected);
  }
}

const newKeys = () => generateKeyPairSync('ec', { namedCurve: 'P-256' });
const provider = newKeys();
const form = (path: string, fields: Record<string, string>): Call => [
  'POST',
  path,
  new URLSearchParams(fields).toString(),
  { 'content-type': 'application/x-www-form-urlencoded' },
];
const oauth = (client_id: string, client_secret: string) =>
  form('oauth/token', { grant_type: 'client_credentials', client_id, client_secret });

async function sso(sub: string, { id = HELD, name = sub, key = provider.privateKey, age = 0 } = {}) {
  const assertion = await new SignJWT({ sub, name, aud: `organizations/${id}` })
    .setProtectedHeader({ alg: 'ES256' })
    .setIssuedAt(Date.now() / 1000 - age)
    .sign(key);
  return form('sso/callback', { assertion });
}

const git = (...args: string[]) =>
  promisify(execFile)('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
    env: { PATH: process.env.PATH, GIT_CONFIG_NOSYSTEM: '1', GIT_TERMINAL_PROMPT: '0' },
  });

/** Clones and commits, and returns the push. */
async function clone(id: string) {
  const copy = join(deployment.directory, randomUUID());
  await git('clone', `${application.url}/organizations/${id}/projects/${PROJECT[id]}.git`, copy);
  await git('-C', copy, 'commit', '--allow-empty', '--message', copy);
  return () => git('-C', copy, 'push', 'origin', 'HEAD:main');
}

beforeAll(async () => {
  const url = deployment.urls['eu-1'];
  await createSchema(
    url,
    ['First', 'Second'].map((name) => ({ name, issues: 4 })),
  );
  await createSchema(deployment.urls['eu-2'], []);
  await deployment.ok('install');
  database = new Database('the cell', url);
  application = await startApplication(join(deployment.directory, 'example'), {
    database: url,
    redis: `${servers.valkey['eu-1']}/10`,
  });
  await deployment.sql('eu-1', 'update organizations set sso_public_key = $1', [
    provider.publicKey.export({ type: 'spki', format: 'pem' }),
  ]);
  for (const id of [HELD, NEIGHBOUR]) {
    await expectAll(id, [['POST', 'session', ada], await sso('grace', { id }), upload(id)], { ok: true });
    await (
      await clone(id)
    )();
  }
});
afterAll(() => Promise.all([application.stop(), database.close()]));

async function expectOpen(id: string) {
  await expectAll(id, [...reads(id), ...writes(id)], { ok: true, readOnly: null, refusal: null });
  expect((await send(id, 'GET', '')).text).not.toContain('Read-only mode');
  const { lock } = JSON.parse((await send(id, 'POST', `${lfs(id)}/locks`, { path: randomUUID() })).text);
  await expectAll(id, [['POST', `${lfs(id)}/locks/${lock.id}/unlock`, {}]], { ok: true });
  await (
    await clone(id)
  )();
}

test('an active organization reads and writes on every surface', async () => {
  await fence('active');
  await expectOpen(HELD);
});

describe.each([
  ['read_only_initialization', 'migration', 503, '60'],
  ['read_only', 'legal', 403, null],
])('in %s for %s', (state, reason, status, retryAfter) => {
  beforeAll(() => fence(state, reason));
  const refused = {
    status,
    retryAfter,
    readOnly: 'true',
    refusal: 'organization_read_only',
    text: expect.stringContaining('This organization is read-only'),
  };

  test('every surface reads, none writes, and reading leaves no trace', async () => {
    const snapshot = () =>
      sql('select page_views, (select count(*) from issues) from organizations where id = 1');
    const before = await snapshot();
    await expectAll(HELD, reads(HELD), { ok: true, readOnly: 'true', refusal: null });
    await expectAll(HELD, [...writes(HELD), ['POST', `${lfs(HELD)}/locks/1/unlock`, {}]], refused);
    expect(await snapshot()).toEqual(before);
  });

  test('every page shows the banner', () =>
    expectAll(HELD, reads(HELD).slice(0, 2), { text: expect.stringContaining('Read-only mode') }));

  test('git clones, and prints the generic message for a push', async () => {
    await expect((await clone(HELD))()).rejects.toMatchObject({
      stderr: expect.stringContaining('remote: This organization is read-only'),
    });
  });

  test('a user signs in and out, and the token is no bypass', async () => {
    const { token } = JSON.parse((await send(HELD, 'POST', 'session', ada)).text);
    const headers = { authorization: `Bearer ${token}` };
    const session = `select last_used_at from sessions where token_hash = sha256('${token}')`;
    expect(await send(HELD, 'POST', 'projects/1/issues', { title: 'new' }, headers)).toMatchObject(refused);
    expect(await sql(session)).toEqual([{ last_used_at: expect.anything() }]);
    expect((await send(HELD, 'DELETE', 'session', undefined, headers)).status).toBe(204);
    expect(await sql(session)).toEqual([]);
  });

  test.each([
    ['an OAuth client', 'access_token', async () => oauth(ada.name, ada.password)],
    ['a single sign-on user', 'token', () => sso('grace')],
  ])('%s gets a token, which is no bypass', async (_, field, call) => {
    const answer = await send(HELD, ...(await call()));
    expect(answer).toMatchObject({ readOnly: 'true', refusal: null });
    const token = JSON.parse(answer.text)[field];
    const headers = { authorization: `Bearer ${token}` };
    expect(await send(HELD, 'POST', 'projects/1/issues', { title: 'new' }, headers)).toMatchObject(refused);
    expect(await sql(`select last_used_at from sessions where token_hash = sha256('${token}')`)).toEqual([
      { last_used_at: expect.any(Date) },
    ]);
  });

  test('a first single sign-on is refused, and makes no user', async () => {
    const name = randomUUID();
    expect(await send(HELD, ...(await sso(name)))).toMatchObject(refused);
    expect(await sql(`select from users where name = '${name}'`)).toEqual([]);
    expect((await send(NEIGHBOUR, ...(await sso(name, { id: NEIGHBOUR })))).status).toBe(201);
  });

  test('bad credentials learn nothing of the freeze', async () => {
    const calls: Call[] = [
      ['POST', 'session', { name: 'grace', password: 'has none' }],
      oauth(ada.name, 'wrong'),
      oauth('nobody', 'wrong'),
      await sso('grace', { key: newKeys().privateKey }),
      await sso('grace', { id: NEIGHBOUR }),
      await sso('grace', { age: 3600 }),
    ];
    await expectAll(HELD, calls, { status: 401, readOnly: null, refusal: null });
  });

  test('the neighbour notices nothing', () => expectOpen(NEIGHBOUR));
});

test('a write that only the fence stops is refused in the shape of its surface', async () => {
  await fence('active', null, ['held']);
  await expectAll(HELD, rowWrites(HELD), { status: 503, refusal: 'organization_read_only' });
  const { text } = await send(HELD, 'POST', 'graphql', { query: mutation(HELD) });
  expect(JSON.parse(text)).toMatchObject({ errors: [{ extensions: { code: 'organization_read_only' } }] });
  expect((await send(HELD, 'GET', '')).status).toBe(200);
});

test("a neighbour's URL reaches nothing of a frozen organization", async () => {
  await fence('read_only', 'legal');
  const { token } = JSON.parse(
    (await send(NEIGHBOUR, 'GET', 'registry/token?scope=repository:1/api:push')).text,
  );
  expect(decodeJwt(token).access).toEqual([]);
  await expectAll(NEIGHBOUR, [upload(HELD), ['GET', 'projects/1.git/info/refs?service=git-receive-pack']], {
    status: 404,
  });
});

test('a stranger to a private organization learns nothing of its freeze', async () => {
  await fence('active');
  await sql('update organizations set private = true where id = 1');
  await fence('read_only', 'legal');
  await expectAll(HELD, [...writes(HELD), ['GET', '']], { status: 401, readOnly: null, refusal: null });
});

test('single sign-on does not take over a user of the same name', async () => {
  expect((await send(NEIGHBOUR, ...(await sso('other', { id: NEIGHBOUR, name: ada.name })))).status).toBe(
    409,
  );
});

test('a cell that a private organization has left sends on the callers that it does not know', async () => {
  await fence('active', null, ['sealed'], 'away');
  const calls: Call[] = [
    ['GET', 'issues', undefined, { authorization: 'Bearer issued-by-the-new-cell' }],
    ['POST', 'session', { name: 'joined since', password: 'secret' }],
  ];
  await expectAll(HELD, calls, { status: 503, refusal: 'organization_unavailable' });
});

test('instance maintenance shows the same banner, and stops sign-in too', async () => {
  await sql('update cellwright.cell set maintenance = true, fence_version = fence_version + 1');
  await leaseEnds();
  expect((await send(NEIGHBOUR, 'GET', '')).text).toContain('Read-only mode');
  await expectAll(NEIGHBOUR, [...writes(NEIGHBOUR), ['POST', 'session', ada]], {
    status: 503,
    readOnly: 'true',
  });
});
