import { until } from '../support/servers';
import { addUser } from '../support/users';
import { useScene } from './scene';

const { deployment, take } = useScene(20);
const code = async (answer) => (await answer).body.code;
const gone = (path) => until(async () => (await deployment.api('GET', path)).status === 404, `${path} to go`);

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

test('invitations and requests grant nothing until answered, and join the organization only while it delegates', async () => {
  const [{ url, at, owner, create, check }, home] = [await take(), await take()];
  await owner.api('PATCH', `${url}/settings`, { visibility: 'public' });
  const group = await create('group', null, { visibility: 'public' });
  const [named, mailed, asking, late] = await Promise.all(
    [0, 1, 2, 3].map(() => addUser(deployment, home.id)),
  );
  const invite = (who) => owner.api('POST', `${at(group)}/invitations`, { role: 'developer', ...who });
  const accept = (user) => user.api('POST', `/v1/users/${user.id}/invitations/${group.id}/accept`);
  const writers = async () =>
    Promise.all(
      [named, mailed, asking, late].map(async (user) => (await check(user, group, 'write')).allowed),
    );
  await invite({ username: named!.username });
  await invite({ email: `${mailed!.username}@EXAMPLE.com` });
  await invite({ username: late!.username });
  await asking!.api('POST', `${at(group)}/requests`);
  expect((await accept(asking)).status).toBe(404);
  expect(await writers()).toEqual([false, false, false, false]);

  await accept(named);
  await accept(mailed);
  await owner.api('PUT', `${at(group)}/members/${asking!.id}`, { role: 'developer' });
  await owner.api('PATCH', `${url}/settings`, { delegation: false });
  expect((await accept(late)).body.state).toBe('active');
  expect(await writers()).toEqual([true, true, true, false]);
  expect((await deployment.get(`${at(group)}/invitations`)).items).toEqual([]);
  expect(await code(owner.api('PATCH', `${url}/settings`, { visibility: 'private' }))).toBe(
    'visibility_conflict',
  );
});

test('an invitation to an address neither lowers a role, overrules a later one, nor tells whose address it is', async () => {
  const [{ id, at, owner, create, grant }, other] = [await take(), await take()];
  const [user, group] = [await addUser(deployment, id), await create('group')];
  const invite = ({ username }, role) =>
    deployment.post(`${at(group)}/invitations`, { role, email: `${username}@example.com` });
  const accept = () => user.api('POST', `/v1/users/${user.id}/invitations/${group.id}/accept`);
  await grant(group, user, { role: 'developer' });
  await invite(user, 'guest');
  expect((await accept()).body.role).toBe('developer');
  await invite(user, 'maintainer');
  expect((await accept()).body.role).toBe('maintainer');
  await invite(user, 'owner');
  await grant(group, user, { role: 'guest' });
  expect((await accept()).status).toBe(404);

  await other.isolate();
  await invite(other.owner, 'guest');
  expect((await owner.api('DELETE', `${at(group)}/members/${other.owner.id}`)).body).toEqual({
    deleted: false,
  });
  expect((await deployment.get(`${at(group)}/invitations`)).items).toHaveLength(1);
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

test('nobody is found or added across an isolated boundary, but an admin can re-home them', async () => {
  const [closed, open] = [await take(), await take()];
  const user = await addUser(deployment, open.id);
  const find = () => closed.owner.api('GET', `${closed.url}/candidates?username=${user.username}`);
  expect((await find()).body.userId).toBe(user.id);
  await closed.isolate();
  expect((await find()).status).toBe(404);
  expect(await code(open.owner.api('POST', `${open.url}/users`, { userId: closed.owner.id }))).toBe(
    'user_not_found',
  );
  expect(await code(deployment.api('POST', `${closed.url}/users`, { userId: user.id }))).toBe('cannot_join');

  expect(
    (await deployment.api('PUT', `/v1/users/${user.id}/home`, { organizationId: closed.id })).status,
  ).toBe(200);
  expect([await closed.check(user, null), await open.check(user, null)]).toMatchObject([
    { allowed: true },
    { allowed: false },
  ]);
  expect(
    (await deployment.get(`/v1/topology/classify?type=path&value=${user.username}`)).organizationId,
  ).toBe(closed.id);

  for (const { url } of [closed, open]) await deployment.post(`${url}/bots`, { alias: 'deploy' });
  expect(await code(deployment.api('POST', `${open.url}/bots`, { alias: 'Deploy' }))).toBe('claim_taken');
});

test('a removed user is denied on the very next check, while the clean-up is blocked', async () => {
  const [{ url, owner, create, grant, check }, home] = [await take(), await take()];
  const user = home.owner;
  const group = await create('group');
  const add = () => owner.api('POST', `${url}/users`, { userId: user.id });
  await add();
  await grant(group, user, { role: 'developer' });
  expect((await check(user, group)).allowed).toBe(true);

  const blocker = await deployment.connect('control');
  await blocker.query(`begin; select from control.memberships where user_id = ${user.id} for update`);
  expect((await owner.api('DELETE', `${url}/users/${user.id}`)).status).toBe(202);
  expect(await check(user, group)).toEqual({ allowed: false, reason: 'not_a_member' });
  const waiting = `select pid from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'
    and query like 'delete from control.memberships%'`;
  await until(async () => (await deployment.sql('control', waiting)).length > 0, 'the clean-up to block');
  expect((await user.api('GET', url)).status).toBe(404);
  expect(await code(add())).toBe('cannot_join');

  await deployment.sql('control', `select pg_terminate_backend(pid) from (${waiting}) blocked`);
  await blocker.query('rollback');
  await gone(`${url}/users/${user.id}`);
  await add();
  expect(await check(user, group)).toEqual({ allowed: false, reason: 'no_role' });
  expect(await code(owner.api('DELETE', `${url}/users/${owner.id}`))).toBe('member_conflict');
});

test('concurrent removals, bans and deletions leave one owner', async () => {
  const [{ url, owner }, home] = [await take(), await take()];
  const owners = await Promise.all([0, 1, 2, 3, 4].map(() => addUser(deployment, home.id)));
  for (const { id } of owners) await deployment.post(`${url}/users`, { userId: id, role: 'owner' });
  const answers = await Promise.all([
    deployment.api('POST', `${url}/users/${owner.id}/ban`),
    ...owners.map(({ id }, n) =>
      deployment.api('DELETE', n === 0 ? `/v1/users/${id}` : `${url}/users/${id}`),
    ),
  ]);
  expect(answers.flatMap(({ body }) => body.code ?? [])).toEqual(['last_owner']);
});

test('a freeze stops every change but an admin ending access, and a ban lasts until it is lifted', async () => {
  const { id, url, owner, create, grant, check } = await take();
  const [user, group] = [await addUser(deployment, id), await create('group')];
  await grant(group, user, { role: 'guest' });
  await deployment.ended(await deployment.post(`${url}/freeze`, { reason: 'legal' }));
  await expect(create('group')).rejects.toThrow('read-only');
  expect(await code(owner.api('POST', `${url}/users/${user.id}/ban`))).toBe('organization_read_only');
  expect((await deployment.ok('members', 'ban', id, String(user.id))).state).toBe('banned');
  expect((await check(user, group)).reason).toBe('banned');
  expect(await code(deployment.api('POST', `${url}/users/${user.id}/unban`))).toBe('organization_read_only');

  await deployment.post(`${url}/thaw`, { reason: 'legal' });
  await until(async () => (await deployment.get(url)).state === 'active', 'the thaw');
  expect(await code(owner.api('POST', `${url}/users`, { userId: user.id }))).toBe('cannot_join');
  await owner.api('POST', `${url}/users/${user.id}/unban`);
  expect((await check(user, group)).allowed).toBe(true);
});

test("a deleted account's content goes to the ghost of each organization, and its names are freed", async () => {
  const [home, visited] = [await take(), await take()];
  const user = await addUser(deployment, home.id);
  await deployment.sql(
    'eu-1',
    `insert into notes (issue_id, body, author_id) select min(id), 'text', author from issues,
       unnest(array_fill(${user.id}, array[1001]) || ${home.owner.id}) with ordinality a(author, n)
     where organization_id in (${home.id}, ${visited.id}) group by organization_id, author, n`,
  );
  expect((await user.api('DELETE', `/v1/users/${user.id}`)).status).toBe(202);
  expect((await user.api('GET', home.url)).status).toBe(401);
  await gone(`/v1/users/${user.id}`);

  for (const { id, url } of [home, visited]) {
    const [ghost] = (await deployment.get(`${url}/bots`)).items;
    const authors = `select author_id::int as id, count(*)::int from notes join issues i on i.id = issue_id
      where organization_id = ${id} and author_id is not null group by 1 order by 2`;
    expect(await deployment.sql('eu-1', authors)).toEqual([
      { id: home.owner.id, count: 1 },
      { id: ghost.id, count: 1001 },
    ]);
  }
  expect(JSON.stringify(await deployment.get(`${home.url}/audit-events`))).not.toContain(user.username);
  await deployment.post('/v1/users', {
    username: user.username,
    email: `${user.username}@example.com`,
    homeOrganizationId: visited.id,
  });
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
