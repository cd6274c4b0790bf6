import { once } from 'node:events';
import { request } from 'node:http';
import { until } from '../support/servers';
import { addUser } from '../support/users';
import { code, useScene } from './scene';

const { deployment, take, gone } = useScene(13);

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

test("an owner's request that is under way does not undo their ban", async () => {
  const { id, url, check } = await take();
  const user = await addUser(deployment, id, { role: 'owner' });
  const banner = await deployment.connect('control');
  await banner.query(`begin; select from control.organizations where id = '${id}' for no key update;
    update control.organization_users set role = 'member', state = 'banned' where user_id = ${user.id}`);
  const unban = user.api('POST', `${url}/users/${user.id}/unban`);
  const waiting = `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`;
  await until(async () => (await deployment.sql('control', waiting)).length > 0, 'the request to block');
  await banner.query('commit');
  expect(await code(unban)).toBe('organization_not_found');
  expect((await check(user, null)).reason).toBe('banned');
});

test('an owner who is banned while sending a body changes nothing', async () => {
  const { id, url } = await take();
  const { id: userId, headers } = await addUser(deployment, id, { role: 'owner' });
  const rename = request({ host: '127.0.0.1', port: deployment.port, method: 'PATCH', path: url, headers });
  await new Promise((sent) => rename.write('{"name":', sent));
  await deployment.post(`${url}/users/${userId}/ban`);
  const [response] = await once(rename.end('"mine"}'), 'response');
  expect(response.resume().statusCode).toBe(404);
  expect((await deployment.get(url)).name).toBeNull();
});

test("lifting a ban lets nobody back in across an isolated organization's boundary", async () => {
  const [closed, open] = [await take(), await take()];
  const pairs = [
    [closed, open],
    [open, closed],
  ];
  for (const [host, { owner }] of pairs) {
    await deployment.post(`${host.url}/users`, { userId: owner.id });
    await deployment.post(`${host.url}/users/${owner.id}/ban`);
  }
  expect((await deployment.ok('org', 'isolate', closed.id)).status).toBe('done');
  for (const [host, { owner }] of pairs) {
    await deployment.post(`${host.url}/users/${owner.id}/unban`);
    expect((await host.check(owner, null)).reason).toBe('not_a_member');
    expect(await code(deployment.api('GET', `${host.url}/users/${owner.id}`))).toBe('user_not_found');
  }
});

test('a ban elsewhere does not keep its home from being erased', async () => {
  const [home, other] = [await take(), await take()];
  await deployment.post(`${other.url}/users`, { userId: home.owner.id });
  await deployment.post(`${other.url}/users/${home.owner.id}/ban`);
  await deployment.post(`${home.url}/soft-delete`);
  expect((await deployment.ended(await deployment.post(`${home.url}/hard-delete`))).status).toBe('done');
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
