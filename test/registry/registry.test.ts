import { createHash } from 'node:crypto';
import getPort from 'get-port';
import { decodeJwt } from 'jose';
import { useDeployment } from '../support/deployment';
import { forge } from '../support/forge';
import { until } from '../support/servers';
import { addUser } from '../support/users';
import { addOrganizations, anchorOf, DIGEST, draftFor, NAMESPACES } from './support';

const registry = { tokenSecret: 'the secret that signs registry tokens' };
const deployment = useDeployment({ ...forge, config: { registry } });
let here, there;
beforeAll(async () => {
  here = await addOrganizations(deployment, 'eu-1', 26);
  there = await addOrganizations(deployment, 'eu-2', 11);
});

const create = (organization, slug?) => deployment.api('POST', NAMESPACES, draftFor(organization, slug));
const resolve = async (url, more = {}) =>
  (await deployment.api('POST', '/v1/registry/resolve', { url, method: 'GET', ...more })).body;
const verdict = async (url, more = {}) => (await resolve(url, more)).denial?.code ?? 'allowed';
const classify = (slug) => deployment.get(`/v1/topology/classify?type=registry_slug&value=${slug}`);
const freeze = async (id) =>
  deployment.ended(await deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'legal' }));

async function addNamespace(formats = ['maven']) {
  const organization = here.pop();
  const { id, slug } = await deployment.post(NAMESPACES, draftFor(organization));
  const at = `${NAMESPACES}/${id}`;
  for (const format of formats) await deployment.api('PUT', `${at}/repositories/${format}`, { format });
  return { id, slug, organization, at, url: `/${slug}/maven/maven/a.jar` };
}

/** Through a second API, since so short a window would race the tests that restore. */
async function softDeleteBriefly(at) {
  const { config, port } = deployment;
  deployment.port = await getPort({ host: '127.0.0.1' });
  try {
    const api = { ...(config.api as object), listen: `127.0.0.1:${deployment.port}` };
    deployment.configure({ api, registry: { purgeAfter: '1s' } });
    await deployment.start('api');
    await deployment.post(`${at}/soft-delete`);
  } finally {
    deployment.port = port;
    deployment.configure(config);
  }
}

test('twenty claims of one slug from two cells have one winner', async () => {
  const answers = await Promise.all(
    [...here.splice(0, 10), ...there.splice(0, 10)].map((id) => create(id, 'prize')),
  );
  expect(answers.map(({ body }) => String(body.code ?? 'won')).sort()).toEqual([
    ...Array(19).fill('claim_taken'),
    'won',
  ]);
  const query = `select id from cellwright.registry_namespaces where slug = 'prize'`;
  const { id, cell } = answers.find(({ status }) => status === 200)!.body;
  expect([...(await deployment.sql('eu-1', query)), ...(await deployment.sql('eu-2', query))]).toEqual([
    { id },
  ]);
  expect(await classify('PRIZE')).toMatchObject({ cell });
});

test('an anchor gets one namespace, with a UUIDv7 whose hash is its storage prefix', async () => {
  const organization = here.pop();
  const [first, ...others] = (await Promise.all([1, 2, 3].map(() => create(organization)))).map(
    (it) => it.body,
  );
  expect(others).toEqual([first, first]);
  expect(first.id[14]).toBe('7');
  expect(first.storagePrefix).toBe(createHash('sha256').update(first.id).digest('hex'));
  for (const slug of ['ab', '-ab', 'a_b', 'api', 'a'.repeat(64)])
    expect((await create(organization, slug)).status).toBe(400);
});

test('URLs outlast a rename, a merge and a move', async () => {
  const { id, slug, organization, at } = await addNamespace(['maven', 'npm', 'oci']);
  const buyer = await addNamespace();
  const owner = await addUser(deployment, buyer.organization, { role: 'owner' });
  const urls = [
    `/api/v1/${slug}/maven/repositories`,
    `/${slug}/maven/maven/org/x/1/x-1.jar`,
    `/${slug}/npm/npm/@scope%2fname`,
    `/v2/${slug}/repositories/oci/team/app/manifests/${DIGEST}`,
  ];
  const { storagePrefix } = await deployment.get(at);
  const expectAll = async (organizationId, cell, allowed) =>
    expect(await Promise.all(urls.map((url) => resolve(url, { userId: owner.id })))).toMatchObject(
      [null, { name: 'maven' }, { name: 'npm' }, { name: 'oci' }].map((repository) => ({
        allowed,
        repository,
        route: { organizationId, cell },
        namespace: { id, storagePrefix, entityId: organizationId },
      })),
    );

  expect((await deployment.api('PATCH', `/v1/organizations/${organization}`, { path: 'new' })).status).toBe(
    200,
  );
  await expectAll(organization, 'eu-1', false);
  await expect(
    deployment.post('/v1/registry/merges', { from: organization, into: there[0] }),
  ).rejects.toThrow(/different cells/);
  expect((await deployment.api('PUT', `${at}/anchor`, anchorOf(buyer.organization))).status).toBe(409);
  const merge = { from: organization, into: buyer.organization };
  expect(await deployment.post('/v1/registry/merges', merge)).toEqual({ namespaceIds: [id] });
  await expectAll(buyer.organization, 'eu-1', true);
  await deployment.move(buyer.organization);
  await expectAll(buyer.organization, 'eu-2', true);
  expect(await classify(slug)).toMatchObject({ organizationId: buyer.organization, cell: 'eu-2' });
});

test('every combination of conditions decides the very next request', async () => {
  const { at, url, organization } = await addNamespace();
  const userId = (await addUser(deployment, organization)).id;
  for (let bits = 0; bits < 8; bits++) {
    for (const [bit, name] of ['suspension', 'disable', 'block'].entries())
      await deployment.api((bits >> bit) & 1 ? 'PUT' : 'DELETE', `${at}/${name}`);
    const status = ['active', 'suspended', 'disabled', 'blocked'][32 - Math.clz32(bits)];
    const refused = `namespace_${status}`;
    expect(await verdict(url, { userId })).toBe(bits < 2 ? 'allowed' : refused);
    expect(await verdict(url, { userId, method: 'PUT' })).toBe(bits < 1 ? 'allowed' : refused);
    await deployment.post(`${at}/soft-delete`);
    expect(await resolve(url, { userId })).toMatchObject({
      denial: { status: 404 },
      namespace: { status: 'deleted' },
    });
    expect((await deployment.post(`${at}/restore`)).status).toBe(status);
  }
});

test('a freeze refuses writes, but neither a block nor an emergency slug change', async () => {
  const { id, slug, at, url, organization } = await addNamespace();
  const userId = (await addUser(deployment, organization)).id;
  await freeze(organization);
  expect(await verdict(url, { userId })).toBe('allowed');
  expect(await verdict(url, { userId, method: 'PUT' })).toBe('organization_read_only');
  expect((await deployment.api('PUT', `${at}/disable`)).body.code).toBe('organization_read_only');
  const raw = `delete from cellwright.registry_repositories where namespace_id = '${id}'`;
  await expect(deployment.sql('eu-1', raw)).rejects.toMatchObject({ code: 'CW001' });

  await deployment.api('PUT', `${at}/block`);
  await deployment.api('PUT', `${at}/slug`, { slug: 'ordered', reason: 'A court order' });
  expect((await resolve(url)).code).toBe('namespace_not_found');
  expect(await verdict('/ordered/maven/maven/a.jar', { userId })).toBe('namespace_blocked');
  expect((await create(there[0], slug)).body.code).toBe('claim_taken');
  expect((await deployment.get(`/v1/organizations/${organization}/audit-events`)).items).toContainEqual(
    expect.objectContaining({ event: 'namespace.slug_changed', reason: 'A court order' }),
  );
  await deployment.post(`/v1/organizations/${organization}/thaw`);
  const query = `select from cellwright.registry_namespaces where slug = 'ordered'`;
  await until(async () => (await deployment.sql('eu-1', query)).length);
});

test('a purge and an erasure each retire a slug for good', async () => {
  const [purged, erased] = [await addNamespace(), await addNamespace()];
  await softDeleteBriefly(purged.at);
  await deployment.post(`/v1/organizations/${erased.organization}/soft-delete`);
  await deployment.ended(await deployment.post(`/v1/organizations/${erased.organization}/hard-delete`));
  await until(async () => (await classify(purged.slug)).code);

  expect(await deployment.get(purged.at)).toMatchObject({ status: 'purged', deletedAt: expect.any(String) });
  expect((await deployment.api('POST', `${purged.at}/restore`)).status).toBe(409);
  expect((await deployment.get(erased.at)).code).toBe('namespace_not_found');
  const left = `select id from cellwright.registry_namespaces where id = $2
    union all select namespace_id from cellwright.registry_repositories where namespace_id in ($1, $2)`;
  expect(await deployment.sql('eu-1', left, [purged.id, erased.id])).toEqual([]);
  for (const { slug } of [purged, erased]) {
    expect((await create(purged.organization, slug)).body.code).toBe('claim_taken');
    expect((await create(purged.organization, slug.toUpperCase())).status).toBe(400);
  }
  expect((await create(purged.organization)).body.status).toBe('active');
});

test('no name or free text outlives an erasure, though the trail shows them until then', async () => {
  const { at, slug, organization } = await addNamespace();
  const url = `/v1/organizations/${organization}`;
  await deployment.api('PUT', `${at}/repositories/chosen-name`, { format: 'npm' });
  await deployment.api('PUT', `${at}/billing`, {
    billingEntityType: 'team',
    billingEntityId: 'chosen-payer',
  });
  await deployment.api('PUT', `${at}/slug`, { slug: 'chosen-slug', reason: 'chosen words' });
  const trail = async () => JSON.stringify(await deployment.get(`${url}/audit-events`));
  for (const text of [slug, 'chosen-name', 'chosen-payer', 'chosen-slug', 'chosen words'])
    expect(await trail()).toContain(text);
  await expect(deployment.sql('control', 'delete from control.audit_notes')).rejects.toThrow('append-only');

  await deployment.post(`${url}/soft-delete`);
  await deployment.ended(await deployment.post(`${url}/hard-delete`));
  expect(await trail()).toContain('namespace.slug_changed');
  const [everything] = await deployment.sql(
    'control',
    `select schema_to_xml('control', true, false, '') as xml`,
  );
  expect(everything!.xml).toContain('namespace.slug_changed');
  expect(everything!.xml).not.toMatch(new RegExp(`chosen|${slug}`));
});

test("raw SQL changes neither a slug nor a repository's name, and uninstall keeps them", async () => {
  await addNamespace();
  for (const change of [`registry_namespaces set slug = 'other'`, `registry_repositories set name = 'other'`])
    await expect(deployment.sql('eu-1', `update cellwright.${change}`)).rejects.toThrow(/cannot be changed/);
  await expect(
    deployment.sql('control', `update control.registry_claims set slug = slug || 'x'`),
  ).rejects.toThrow(/cannot be changed/);
  expect((await deployment.cli('uninstall')).stderr).toMatch(/has the registry namespace/);
});

test("access follows the caller's role, the token's scopes and the repository's visibility", async () => {
  const { slug, at, url, organization } = await addNamespace(['maven', 'npm']);
  const owner = await addUser(deployment, organization, { role: 'owner' });
  const member = await addUser(deployment, organization);
  const stranger = await addUser(deployment, there[0]);
  const scopes = [`${slug}/repositories/maven/local/maven`];
  const { token } = (await owner.api('POST', '/v1/registry/tokens', { scopes })).body;
  const { iat: _issued, exp: _expiry, ...claims } = decodeJwt(token);
  const parties = { iss: 'cellwright', aud: 'cellwright-registry', sub: String(owner.id) };
  expect(claims).toEqual({ ...parties, scopes, access_level: 'owner' });

  expect(await verdict(url, { token, method: 'PUT' })).toBe('allowed');
  expect(await verdict(`/${slug}/npm/npm/a`, { token })).toBe('forbidden');
  expect(await verdict(url, { token: 'expired' })).toBe('unauthenticated');
  expect(await verdict(url, { userId: stranger.id })).toBe('forbidden');
  expect(await verdict(`/${slug}/npm/maven/a`, { userId: member.id })).toBe('repository_not_found');
  expect(await verdict(`/api/v1/${slug}/npm/repositories`, { userId: member.id, method: 'POST' })).toBe(
    'forbidden',
  );
  expect((await stranger.api('GET', at)).status).toBe(404);
  const { cell: _cell, ...shown } = await deployment.get(at);
  expect((await member.api('GET', at)).body).toEqual(shown);
  expect((await owner.api('DELETE', `${at}/disable`)).body).toEqual(shown);
  expect((await member.api('PUT', `${at}/disable`)).status).toBe(403);
  expect((await owner.api('DELETE', `${at}/block`)).status).toBe(403);

  await owner.api('PUT', `${at}/repositories/maven`, { format: 'maven', visibility: 'public' });
  await owner.api('DELETE', `${at}/repositories/npm`);
  expect((await member.api('GET', `${at}/repositories`)).body.items).toMatchObject([
    { visibility: 'public' },
  ]);
  expect(await resolve(url)).toMatchObject({ allowed: true, accessLevel: 'no_access' });
  expect(await verdict(url, { method: 'PUT' })).toBe('unauthenticated');
  await deployment.sql(
    'control',
    `update control.organization_users set state = 'banned' where user_id = $1`,
    [owner.id],
  );
  expect(await verdict(url, { token, method: 'PUT' })).toBe('forbidden');
  expect(await resolve(`/${slug}/maven/maven/..`)).toMatchObject({ status: 400 });
});

test('re-anchoring changes the anchor alone, and usage keeps the billing anchor of its time', async () => {
  const { at, slug } = await addNamespace();
  const before = await deployment.get(at);
  const anchor = { platform: 'other', entityType: 'team', entityId: 'a/b', organizationId: here.pop() };
  expect((await deployment.api('PUT', `${at}/anchor`, anchor)).body).toEqual({ ...before, ...anchor });
  expect((await classify(slug)).organizationId).toBe(anchor.organizationId);

  const use = (id) => deployment.post(`${at}/usage`, { id, metric: 'bytes', quantity: 5 });
  await use('first');
  await deployment.api('PUT', `${at}/billing`, { billingEntityType: 'organization', billingEntityId: '9' });
  await use('first');
  await use('second');
  expect((await deployment.get(`${at}/usage`)).items).toMatchObject([
    { id: 'first', billingEntityId: '77' },
    { id: 'second', billingEntityId: '9' },
  ]);
});
