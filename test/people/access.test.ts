import { addUser } from '../support/users';
import { code, useScene } from './scene';

const { deployment, take } = useScene(7);

test('roles reach down and through shares, and a listing shows just what the check lets a user see', async () => {
  const { id, url, at, owner, create, grant, check } = await take();
  const [top, team] = [await create('group'), await create('group')];
  const [sub, squad] = [await create('group', top), await create('group', team)];
  const [project, sibling] = [await create('project', sub), await create('project', top)];
  const users = await Promise.all([0, 1, 2, 3].map(() => addUser(deployment, id)));
  const [inherits, shared, below, minimal] = users;
  const custom = await deployment.post(`${url}/custom-roles`, {
    name: 'Triager',
    baseRole: 'guest',
    abilities: ['triage'],
  });
  await grant(top, inherits, { customRoleId: custom.id });
  await grant(team, shared, { role: 'owner' });
  await grant(project, below, { role: 'developer' });
  await grant(top, minimal, { role: 'minimal_access' });
  await deployment.api('PUT', `${at(sub)}/shares/${squad.id}`, { maxRole: 'reporter' });

  expect(await check(inherits, project)).toEqual({
    allowed: true,
    reason: 'membership',
    role: 'guest',
    through: top.id,
  });
  expect(await check(inherits, project, 'triage')).toMatchObject({ allowed: true, reason: 'custom_role' });
  expect(await check(shared, project)).toEqual({
    allowed: true,
    reason: 'share',
    role: 'reporter',
    through: squad.id,
  });
  expect(await check(below, top, 'see')).toMatchObject({ allowed: true, reason: 'member_below' });
  expect([await check(below, sibling, 'see'), await check(minimal, sub, 'see')]).toMatchObject([
    { allowed: false },
    { allowed: false },
  ]);
  expect((await below!.api('PUT', `${at(project)}/members/${below!.id}`, { role: 'owner' })).status).toBe(
    403,
  );

  const all = (await deployment.get(`${url}/resources`)).items;
  for (const user of [owner, ...users]) {
    const checks = all.map((resource) => ({ userId: user.id, resourceId: resource.id, action: 'see' }));
    const { verdicts } = await deployment.post(`${url}/access/batch`, { checks });
    expect((await user.api('GET', `${url}/resources`)).body.items).toEqual(
      all.filter((_, n) => verdicts[n].allowed),
    );
  }
});

test('depth, batch size, paths and visibility have limits, and a group makes an organization non-empty', async () => {
  const { id, url, owner, create } = await take();
  const top = await create('group');
  let deepest = top;
  while (deepest.ancestry.length < 20) deepest = await create('group', deepest);
  await create('project', deepest);
  await expect(create('group', deepest)).rejects.toThrow('at most 20 deep');
  await expect(create('group', null, { path: top.path.toUpperCase() })).rejects.toThrow('path is taken');
  await expect(create('group', null, { path: owner.username })).rejects.toThrow('path is taken');
  await expect(create('group', null, { visibility: 'public' })).rejects.toThrow('only private');
  const checks = Array.from({ length: 101 }, () => ({ userId: 1, action: 'see' }));
  await expect(deployment.post(`${url}/access/batch`, { checks })).rejects.toThrow('at most 100');
  await expect(deployment.post(`${url}/soft-delete`)).rejects.toThrow('21 group(s) or project(s)');
  expect((await deployment.get(`/v1/topology/classify?type=path&value=${top.path}`)).organizationId).toBe(id);
});

test('a bot owns no new organization, and a deleted one shows a member nothing that it holds', async () => {
  const { id, url, at, create, grant } = await take();
  const bot = await deployment.post(`${url}/bots`, { alias: 'founder' });
  await expect(deployment.post('/v1/organizations', { path: 'by-a-bot', ownerId: bot.id })).rejects.toThrow(
    'a bot',
  );

  const [user, joined, offered] = [
    await addUser(deployment, id),
    await create('group'),
    await create('group'),
  ];
  await grant(joined, user, { role: 'guest' });
  await deployment.post(`${at(offered)}/invitations`, { role: 'guest', username: user.username });
  const namespace = await deployment.post('/v1/registry/namespaces', {
    slug: 'hidden',
    platform: 'gitlab',
    entityType: 'organization',
    entityId: id,
    billingEntityType: 'organization',
    billingEntityId: id,
  });
  const seen = async () => [
    (await user.api('GET', `/v1/users/${user.id}/memberships`)).body.items.length,
    (await user.api('GET', `/v1/users/${user.id}/invitations`)).body.items.length,
    (await user.api('GET', `/v1/registry/namespaces/${namespace.id}/repositories`)).status,
  ];
  expect(await seen()).toEqual([2, 1, 200]);
  await deployment.post(`${url}/soft-delete`, { withContents: true });
  expect(await seen()).toEqual([0, 0, 404]);
});

describe('every route in the OpenAPI document', () => {
  const ABSENT = 987654;

  /** The least input that passes a schema, with `names` wherever one fits. */
  function sample(schema, names, name = '') {
    if (name in names) return schema.type === 'string' ? String(names[name]) : Number(names[name]);
    if (schema.anyOf) return sample(schema.anyOf[0], names, name);
    if (schema.enum) return schema.enum[0];
    if (schema.type === 'array') return [sample(schema.items, names)];
    if (schema.type !== 'object') return { string: 'a', boolean: true }[schema.type] ?? 1;
    const keys = Object.keys(schema.properties ?? {}).filter(
      (key) => schema.required?.includes(key) || key in names,
    );
    return Object.fromEntries(keys.map((key) => [key, sample(schema.properties[key], names, key)]));
  }

  test("answers about another organization's private things as about things that do not exist, and changes none", async () => {
    const [mine, theirs] = [await take(), await take()];
    await theirs.isolate();
    const [myGroup, group] = [await mine.create('group'), await theirs.create('group')];
    const role = await deployment.post(`${theirs.url}/custom-roles`, {
      name: 'r',
      baseRole: 'guest',
      abilities: [],
    });
    await deployment.post(`${theirs.at(group)}/invitations`, { role: 'guest', email: 'invited@example.com' });
    const [invitation] = (await deployment.get(`${theirs.at(group)}/invitations`)).items;
    const secrets = {
      id: theirs.id,
      organizationId: theirs.id,
      homeOrganizationId: theirs.id,
      userId: theirs.owner.id,
      resourceId: group.id,
      parentId: group.id,
      groupId: group.id,
      customRoleId: role.id,
      invitationId: invitation.id,
    };
    const state = () =>
      Promise.all(
        ['audit-events', 'users', 'resources', 'custom-roles', `resources/${group.id}/invitations`].map(
          (part) => deployment.get(`${theirs.url}/${part}`),
        ),
      );
    const before = await state();

    // Straight at their organization, then from within the caller's own, then from the caller's own group.
    const footholds = [
      {},
      { id: mine.id },
      { id: mine.id, resourceId: myGroup.id },
      { userId: mine.owner.id },
    ];
    let compared = 0;
    for (const [path, methods] of Object.entries<object>((await deployment.get('/openapi.json')).paths)) {
      for (const [method, { parameters = [], requestBody }] of Object.entries(methods)) {
        const request = (names) => {
          const inQuery = parameters.filter(
            (one) => one.in === 'query' && (one.required || one.name in names),
          );
          const query = new URLSearchParams(
            inQuery.map(({ name, schema }) => [name, sample(schema, names, name)]),
          );
          const url = `${path.replace(/\{(\w+)\}/g, (_, name) => names[name] ?? 'a')}?${query.toString()}`;
          return { url, body: requestBody && sample(requestBody.content['application/json'].schema, names) };
        };
        const ask = async ({ url, body }) => {
          const answer = await mine.owner.api(method.toUpperCase(), url, body);
          // A refusal may repeat the id that it was given.
          return answer.status < 400
            ? answer.body
            : { ...answer.body, detail: answer.body.detail.replace(/\d+/g, 'N') };
        };
        for (const own of footholds.filter((keys) =>
          Object.keys(keys).every((key) => path.includes(`{${key}}`)),
        )) {
          const real = request({ ...secrets, ...own });
          const absent = request({
            ...Object.fromEntries(Object.keys(secrets).map((key) => [key, ABSENT])),
            ...own,
          });
          if (JSON.stringify(real) === JSON.stringify(absent)) continue;
          expect([method, real, await ask(real)]).toEqual([method, real, await ask(absent)]);
          compared++;
        }
      }
    }
    expect(compared).toBeGreaterThan(80);
    expect(await state()).toEqual(before);
    expect((await mine.owner.api('GET', '/v1/organizations')).body.items).toMatchObject([{ id: mine.id }]);
  });
});

test('only an admin creates a bot that a licence does not count', async () => {
  const { url, owner } = await take();
  const bot = { alias: 'alerts', kind: 'internal_bot' };
  expect(await code(owner.api('POST', `${url}/bots`, bot))).toBe('forbidden');
  expect(await deployment.post(`${url}/bots`, bot)).toMatchObject(bot);
});

test('an access check is answered afresh, whatever Idempotency-Key it has', async () => {
  const { id, url, create, grant } = await take();
  const [group, user] = [await create('group'), await addUser(deployment, id)];
  const question = { userId: user.id, resourceId: group.id, action: 'read' };
  const isAllowed = async () =>
    (await deployment.api('POST', `${url}/access`, question, { 'idempotency-key': 'same' })).body.allowed;
  await grant(group, user, { role: 'developer' });
  expect(await isAllowed()).toBe(true);

  await deployment.post(`${url}/users/${user.id}/ban`);

  expect(await isAllowed()).toBe(false);
});
