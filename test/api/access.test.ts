import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { authenticator } from '../../api/auth';
import { loadConfig } from '../../services/config';
import { Platform } from '../../services/platform';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { addUser, jwt, signIn } from '../support/users';

const deployment = useDeployment({ ...forge, config: { defaultOrganization: '1' } });
let home, id, owner, member, stranger, members;
beforeAll(async () => {
  [home, id] = await Promise.all([addOrganization(deployment), addOrganization(deployment)]);
  members = `/v1/organizations/${id}/users`;
  owner = await addUser(deployment, id, { role: 'owner' });
  member = await addUser(deployment, id);
  stranger = await addUser(deployment, home);
});

test.each([
  { exp: 1 },
  { exp: undefined },
  { iss: 'other' },
  { aud: 'other' },
  { sub: '404404' },
  { sub: '9'.repeat(30) },
])('a token with %p is refused', async (claims) => {
  expect((await deployment.api('GET', members, undefined, await signIn(owner.id, claims))).status).toBe(401);
});

test('a public key or a key set verifies only its own tokens, and a key set that is down is an outage', async () => {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const pem = publicKey.export({ type: 'spki', format: 'pem' }).toString();
  const keys = JSON.stringify({ keys: [publicKey.export({ format: 'jwk' })] });
  const server = createServer((_, response) => response.end(keys)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const jwksUrl = `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  const platform = new Platform(await loadConfig(deployment.configFile));
  const check = (key, { authorization }) => {
    platform.config.api.jwt = { issuer: jwt.issuer, audience: jwt.audience, ...key };
    return authenticator(platform)(authorization).then(
      ({ actor }) => actor,
      ({ code }) => code,
    );
  };
  const signed = await signIn(owner.id, {}, privateKey, 'ES256');
  try {
    for (const key of [{ publicKey: pem }, { jwksUrl }]) {
      expect(await check(key, signed)).toEqual({ type: 'user', name: `user ${owner.id}`, userId: owner.id });
      expect(await check(key, await signIn(owner.id, {}, Buffer.from(pem)))).toBe('unauthenticated');
    }
  } finally {
    server.close().closeAllConnections();
    await platform.close();
  }
  expect(await check({ jwksUrl }, signed)).toBe('unavailable');
});

test('no route tells a stranger whether an organization exists, and only admins pass an admin route', async () => {
  const adminAnswers = new Set();
  for (const [path, methods] of Object.entries<object>((await deployment.get('/openapi.json')).paths)) {
    for (const [method, { description }] of Object.entries(methods)) {
      const ask = async (user, organization) => {
        const url = path.replace('{id}', organization);
        return (await user.api(method.toUpperCase(), url, method === 'get' ? undefined : '{')).body;
      };
      if (description === 'For admins.') adminAnswers.add((await ask(owner, id)).status);
      if (!path.startsWith('/v1/organizations/{id}')) continue;
      expect([path, await ask(stranger, id)]).toEqual([
        path,
        { ...(await ask(stranger, '404')), status: 404 },
      ]);
    }
  }
  expect(adminAnswers).toEqual(new Set([403]));
});

test('members may look, owners may change, and a user with admin may do anything', async () => {
  const page = (await member.api('GET', `${members}?limit=1`)).body;
  expect(page.items).toEqual([
    { userId: owner.id, username: owner.username, role: 'owner', state: 'active' },
  ]);
  expect((await deployment.get(`${members}?cursor=${page.nextCursor}`)).items).toMatchObject([
    { userId: member.id },
  ]);

  const admin = await addUser(deployment, home, { admin: true });
  expect((await admin.api('GET', '/v1/moves')).status).toBe(200);
  await deployment.sql('control', 'update control.organizations set isolated = false');
  expect((await member.api('POST', members, { userId: admin.id })).status).toBe(403);
  expect((await owner.api('POST', members, { userId: admin.id })).body.role).toBe('member');
  expect((await member.api('GET', `/v1/users/${member.id}`)).body.username).toBe(member.username);
  expect((await stranger.api('GET', `/v1/users/${member.id}`)).status).toBe(404);

  const draft = { username: 'new', email: 'new@example.com', homeOrganizationId: id };
  expect((await stranger.api('POST', '/v1/users', draft)).status).toBe(404);
  expect((await member.api('POST', '/v1/users', draft)).status).toBe(403);
  expect((await owner.api('POST', '/v1/users', { ...draft, admin: true })).status).toBe(403);
  expect((await owner.api('POST', '/v1/users', draft)).status).toBe(200);
});

test('a soft-deleted organization is hidden from all but its owners', async () => {
  const setState = (state) =>
    deployment.sql('control', 'update control.organizations set state = $2 where id = $1', [id, state]);
  await setState(1);
  const answers = await Promise.all([owner, member].map((user) => user.api('GET', members)));
  await setState(4);
  expect(answers).toMatchObject([{ status: 200 }, { status: 404 }]);
});

test('of users who race for a name in any letter case, one gets it', async () => {
  const answers = await Promise.all(
    ['Ada', 'ADA', 'ada', 'aDa'].map((username, n) =>
      deployment.api('POST', '/v1/users', {
        username,
        email: `${n}@example.com`,
        homeOrganizationId: n % 2 ? id : undefined,
      }),
    ),
  );
  expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409, 409, 409]);
  const { email, homeOrganizationId } = answers.find(({ status }) => status === 200)!.body;
  expect((await deployment.get('/v1/topology/classify?type=username&value=adA')).organizationId).toBe(
    homeOrganizationId,
  );
  const again = { username: 'other', email: email.toUpperCase(), homeOrganizationId };
  expect((await deployment.api('POST', '/v1/users', again)).body.code).toBe('claim_taken');
});

test('two owners who step down at once leave one', async () => {
  const second = await addUser(deployment, id, { role: 'owner' });
  const answers = await Promise.all(
    [owner, second].map((user) => user.api('PATCH', `${members}/${user.id}`, { role: 'member' })),
  );
  expect(new Set(answers.map(({ body }) => body.code))).toEqual(new Set([undefined, 'last_owner']));
});

test.each([
  ['incident', 503, '60'],
  ['legal', 403, null],
])('a home held for %s refuses a new user with %d', async (reason, status, retryAfter) => {
  await deployment.ended(await deployment.post(`/v1/organizations/${id}/freeze`, { reason }));
  const draft = { username: reason, email: `${reason}@example.com`, homeOrganizationId: id };
  const { body, headers } = await deployment.api('POST', '/v1/users', draft);
  expect([body.status, body.code, headers.get('retry-after')]).toEqual([
    status,
    'organization_read_only',
    retryAfter,
  ]);
});

test('a freeze shows to those with access, and changes no answer to those without', async () => {
  const frozen = await addOrganization(deployment);
  const at = `/v1/organizations/${frozen}`;
  const [boss, insider] = [
    await addUser(deployment, frozen, { role: 'owner' }),
    await addUser(deployment, frozen),
  ];
  const addGroup = async (path) =>
    (await boss.api('POST', `${at}/resources`, { kind: 'group', path })).body.id;
  const [hidden, joined] = [await addGroup('hidden'), await addGroup('joined')];
  await boss.api('PUT', `${at}/resources/${joined}/members/${insider.id}`, { role: 'guest' });
  const seen = ({ status, body, headers }) => [status, body.code, headers.get('x-organization-read-only')];
  const denials = async () =>
    (
      await Promise.all([
        stranger.api('GET', at),
        insider.api('PATCH', at, { name: 'mine' }),
        insider.api('GET', `${at}/resources/${hidden}`),
        insider.api('PATCH', `${at}/resources/${hidden}`, { name: 'mine' }),
        insider.api('DELETE', `${at}/resources/${joined}`),
        insider.api('DELETE', `${at}/resources/${joined}/members/${boss.id}`),
      ])
    ).map(seen);
  const usual = await denials();
  expect(usual.map(([status]) => status)).toEqual([404, 403, 404, 404, 403, 403]);
  expect(seen(await insider.api('GET', at))).toEqual([200, undefined, null]);

  await deployment.ok('freeze', frozen, '--reason', 'incident');

  expect(await denials()).toEqual(usual);
  expect(seen(await insider.api('GET', at))).toEqual([200, undefined, 'true']);
  expect(seen(await boss.api('DELETE', `${at}/resources/${hidden}`))).toEqual([
    503,
    'organization_read_only',
    'true',
  ]);
  expect(seen(await boss.api('GET', `${at}/resources/${hidden}`))).toEqual([200, undefined, 'true']);
  const { stdout } = await deployment.cli('--json', 'org', 'rename', frozen, '--name', 'new');
  expect(JSON.parse(stdout).error.code).toBe('organization_read_only');
  expect(seen(await deployment.api('POST', `${at}/thaw`))).toEqual([200, undefined, null]);
});

test('an owner whom a move holds up is not told of it', async () => {
  const moving = await addOrganization(deployment);
  const boss = await addUser(deployment, moving, { role: 'owner' });
  await deployment.startMove(moving);
  const { body } = await boss.api('POST', `/v1/organizations/${moving}/soft-delete`);
  expect(body).toMatchObject({ status: 409, detail: `Organization ${moving} is busy. Try again later.` });
});
