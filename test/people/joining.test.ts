import { addUser, signIn } from '../support/users';
import { code, useScene } from './scene';

const { deployment, take, gone } = useScene(14);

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

test('an invitation reaches nobody whose address an admin has not vouched for', async () => {
  const [{ id, at, create, check }, other] = [await take(), await take()];
  const group = await create('group');
  const email = 'expected@example.com';
  await deployment.post(`${at(group)}/invitations`, { role: 'owner', email });
  const draft = { username: 'impostor', email, homeOrganizationId: other.id };
  expect(await code(other.owner.api('POST', '/v1/users', { ...draft, emailVerified: true }))).toBe(
    'forbidden',
  );
  const impostor = (await other.owner.api('POST', '/v1/users', draft)).body;
  const as = async (user, method, path) =>
    deployment.api(method, `/v1/users/${user.id}${path}`, undefined, await signIn(user.id));

  expect((await as(impostor, 'GET', '/invitations')).body.items).toEqual([]);
  expect(await code(as(impostor, 'POST', `/invitations/${group.id}/accept`))).toBe('not_found');
  expect(await code(as(impostor, 'DELETE', `/invitations/${group.id}`))).toBe('not_found');
  expect(await code(as(impostor, 'POST', '/verify-email'))).toBe('forbidden');
  await as(impostor, 'DELETE', '');
  await gone(`/v1/users/${impostor.id}`);

  const user = await deployment.post('/v1/users', { ...draft, homeOrganizationId: id, emailVerified: false });
  expect((await as(user, 'GET', '/invitations')).body.items).toEqual([]);
  await deployment.post(`/v1/users/${user.id}/verify-email`);
  await as(user, 'POST', `/invitations/${group.id}/accept`);
  expect((await check(user, group, 'administer')).allowed).toBe(true);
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

test('a user whose home is isolated or being erased comes to own no other organization', async () => {
  const [isolated, erased] = [await take(), await take()];
  await isolated.isolate();
  await deployment.sql('control', 'update control.organizations set state = 2 where id = $1', [erased.id]);
  const path = 'elsewhere';
  for (const { owner } of [isolated, erased]) {
    expect(await code(owner.api('POST', '/v1/organizations', { path }))).toBe('cannot_join');
    expect(await code(deployment.api('POST', '/v1/organizations', { path, ownerId: owner.id }))).toBe(
      'cannot_join',
    );
  }
  expect((await deployment.get(`/v1/topology/classify?type=organization_path&value=${path}`)).status).toBe(
    404,
  );
});

test('an admin gives the people of a soft-deleted organization a new home, so that it can be erased', async () => {
  const [old, next] = [await take(), await take()];
  await deployment.post(`${next.url}/users`, { userId: old.owner.id });
  await deployment.post(`${old.url}/soft-delete`);
  expect(await code(deployment.api('POST', `${old.url}/hard-delete`))).toBe('organization_conflict');
  await deployment.api('PUT', `/v1/users/${old.owner.id}/home`, { organizationId: next.id });
  expect((await deployment.ended(await deployment.post(`${old.url}/hard-delete`))).status).toBe('done');
  expect((await next.check(old.owner, null)).allowed).toBe(true);
});
