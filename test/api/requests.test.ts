import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { startProxy } from '../support/proxy';
import { servers, until } from '../support/servers';
import { addUser } from '../support/users';

const deployment = useDeployment(forge, 'prepare');
const proxies: Record<string, Awaited<ReturnType<typeof startProxy>>> = {};
let id, erased;

async function behindProxy(name, target) {
  const url = new URL(target);
  proxies[name] = await startProxy(Number(url.port));
  url.host = proxies[name].address;
  return url;
}

beforeAll(async () => {
  await deployment.ok('install');
  [id, erased] = await Promise.all([addOrganization(deployment), addOrganization(deployment)]);
  deployment.configure({
    control: (await behindProxy('control', deployment.urls.control)).href,
    temporal: {
      address: (await behindProxy('temporal', `tcp://${servers.temporalAddress}`)).host,
      taskQueue: deployment.prefix,
    },
    cells: { 'eu-1': { database: (await behindProxy('cell', deployment.urls['eu-1'])).href, queues: [] } },
  });
  await deployment.start('api');
});
afterAll(() => Object.values(proxies).forEach((proxy) => proxy.close()));

const draft = (username, home = id) => ({
  username,
  email: `${username}@example.com`,
  homeOrganizationId: home,
});
const keyed = (key, body, path = '/v1/users') =>
  deployment.api('POST', path, body, { 'idempotency-key': key });
const stored = (key) =>
  deployment.sql('control', 'select from control.idempotency_keys where key = $1 and reply is not null', [
    key,
  ]);

test('every route answers bad paths, queries and bodies with a 4xx problem', async () => {
  const texts = ['%00', '%E0%A4%A', '%ED%A0%80', '9'.repeat(30), '9'.repeat(5000)];
  const bodies = ['{', '[]', '['.repeat(40_000) + ']'.repeat(40_000), `"${'x'.repeat(200_000)}"`];
  for (const [path, methods] of Object.entries<object>((await deployment.get('/openapi.json')).paths)) {
    for (const method of Object.keys(methods)) {
      const urls = texts.map((text) =>
        path.includes('{') ? path.replace(/\{\w+\}/g, text) : `${path}?cursor=${text}`,
      );
      const requests = [
        ...urls.map((url) => [url]),
        ...(method === 'get' ? [] : bodies.map((body) => [path.replace(/\{\w+\}/g, id), body])),
      ];
      for (const [url, body] of requests) {
        const { status, headers } = await deployment.api(method.toUpperCase(), url!, body);
        expect(`${status} ${headers.get('content-type')} ${method} ${url}`).toMatch(
          /^4\d\d application\/problem\+json/,
        );
      }
    }
  }
});

test.each([
  ['\0', 400],
  ['\ud800', 400],
  ['x'.repeat(200_000), 413],
])('text that cannot be stored is refused (%#)', async (value, status) => {
  const { body } = await deployment.api('POST', `/v1/organizations/${id}/claims`, {
    claims: [{ type: 'host', value }],
  });
  expect(body.status).toBe(status);
});

test('repeats of a key get the first answer, also more at once than the pool has connections', async () => {
  const answers = await Promise.all(Array.from({ length: 40 }, () => keyed('once', draft('once'))));
  expect(answers[0]!.status).toBe(200);
  for (const { body } of answers) expect(body).toEqual(answers[0]!.body);
  expect((await keyed('once', draft('other'))).body).toMatchObject({
    status: 422,
    code: 'idempotency_key_reused',
  });

  const admin = await addUser(deployment, id, { admin: true });
  expect((await admin.api('POST', '/v1/users', draft('once'), { 'idempotency-key': 'once' })).status).toBe(
    409,
  );
});

test('a key expires, and goes with its organization', async () => {
  await keyed('old', draft('first'));
  await until(async () => (await stored('old')).length);
  await deployment.sql(
    'control',
    `update control.idempotency_keys set expires_at = expires_at - interval '1 day'`,
  );
  expect((await keyed('old', draft('second', erased))).status).toBe(200);
  await until(async () => (await stored('old')).length);
  await deployment.sql('control', 'delete from control.organizations where id = $1', [erased]);
  expect(await stored('old')).toEqual([]);
});

describe.each(['silent', 'down'] as const)('a server that is %s', (mode) => {
  test.each(['temporal', 'control', 'cell'])('gets a 503 and changes nothing: %s', async (name) => {
    const freeze = () => deployment.api('POST', `/v1/organizations/${id}/freeze`, { reason: 'legal' });
    await until(async () => (await deployment.api('GET', '/readyz')).status === 200);
    proxies[name]!.set(mode);
    const { body } = await freeze();
    proxies[name]!.set('up');
    expect(body).toMatchObject({ status: 503, code: 'unavailable' });
    expect(await deployment.sql('control', 'select from control.operations')).toEqual([]);
  });
});

test('a 503 is not remembered, and a 202 is repeated with its location', async () => {
  const freeze = () => keyed('freeze', { reason: 'legal' }, `/v1/organizations/${id}/freeze`);
  await until(async () => (await deployment.api('GET', '/readyz')).status === 200);
  proxies.cell!.set('down');
  expect((await freeze()).status).toBe(503);
  proxies.cell!.set('up');
  const [first, second] = [await freeze(), await freeze()];
  expect([second.status, second.headers.get('location')]).toEqual([202, `/v1/operations/${first.body.id}`]);
});
