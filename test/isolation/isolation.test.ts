import { at, blueprint, createActive, eventsOf } from '../lifecycle/scene';
import { World } from '../seats/world';
import { useDeployment } from '../support/deployment';
import { tryWrite } from '../support/forge';
import { addUser } from '../support/users';

const deployment = useDeployment(blueprint, 'prepare');
let worker;
beforeAll(async () => {
  await deployment.ok('install');
  [worker] = await Promise.all([deployment.start('worker'), deployment.start('api')]);
});

const control = (text: string, values?: unknown[]) => deployment.sql('control', text, values);
const start = (id: string, body = {}) => deployment.post(at(id, 'isolate'), body);
const isolate = async (id: string, body = {}) => deployment.ended(await start(id, body));
const homeOf = async ({ id }) => (await deployment.get(`/v1/users/${id}`)).homeOrganizationId;
const personalOf = async ({ id }) =>
  (
    await control(
      'select id::float8, ancestry::float8[], organization_id from control.resources where user_id = $1',
      [id],
    )
  )[0];

/** An organization with a member whose home is another. */
async function tiedPair(role = 'member') {
  const [id, other] = await Promise.all([createActive(deployment), createActive(deployment)]);
  const user = await addUser(deployment, other, { role });
  await deployment.post(at(id, 'users'), { userId: user.id });
  return { id, other, user };
}

/** Starts an isolation that stops in its freeze, behind a transaction that is open. */
async function stalled(id: string) {
  const writer = await deployment.connect('eu-1');
  await writer.query(`begin; insert into projects (organization_id, name) values (${id}, 'open')`);
  const operation = await start(id);
  await deployment.reach(operation, 'draining');
  return { writer, operation };
}

test('isolation does what its dry run listed, and lets the organization move', async () => {
  const { id, other, user } = await tiedPair();
  const neighbour = await addUser(deployment, other);
  const world = new World();
  const [ours, theirs, alsoTheirs] = [id, other, other].map((owner) => world.resource({ id: owner }));
  for (const resource of [ours, theirs]) world.grant(user, resource, 'guest', { exceedsGuest: true });
  world.grant(neighbour, theirs, 'developer');
  world.grant(neighbour, ours, 'developer', { state: 'invited' });
  for (const [resource, group] of [
    [ours, theirs],
    [theirs, ours],
    [theirs, alsoTheirs],
  ])
    world.share(resource, group, 'guest');
  await world.save(deployment);

  const refused = await deployment.api('POST', '/v1/moves', { organizationId: id, to: 'eu-2' });
  expect(refused.body.detail).toContain(`cellwright org isolate ${id}`);
  const { plan, obstacles } = await deployment.ok('org', 'isolate', id, '--dry-run');
  expect(obstacles).toEqual([]);
  expect(plan).toMatchObject({
    rehomed: { count: 1, first: [{ userId: user.id, from: other }] },
    membershipsEnded: { count: 1, first: [{ userId: user.id, organizationId: other }] },
    outsidersRemoved: { count: 1, first: [{ userId: neighbour.id, resourceId: ours.id }] },
    sharesRemoved: { count: 2 },
  });
  expect(await homeOf(user)).toBe(other);
  expect(await eventsOf(deployment, id)).not.toContain('start_read_only');

  expect(await isolate(id)).toMatchObject({ status: 'done', plan });
  expect(await deployment.get(at(id))).toMatchObject({
    state: 'active',
    isolated: true,
    isolationDesired: false,
  });
  expect(await homeOf(user)).toBe(id);
  expect(await personalOf(user)).toMatchObject({ organization_id: id });
  for (const claim of [`username&value=${user.username}`, `email&value=${user.username}@example.com`])
    expect(await deployment.get(`/v1/topology/classify?type=${claim}`)).toMatchObject({ organizationId: id });
  expect(
    await control(
      `select user_id::float8 as who, m.organization_id as org, r.organization_id = m.organization_id as same, custom_role_id is not null as custom
       from control.memberships m join (select id, organization_id from control.resources) r on r.id = resource_id
       where r.id = any ($1) order by r.id`,
      [[ours.id, theirs.id]],
    ),
  ).toEqual([
    { who: user.id, org: id, same: true, custom: true },
    { who: neighbour.id, org: other, same: true, custom: false },
  ]);
  expect(await control('select group_id::float8 as id from control.shares')).toEqual([{ id: alsoTheirs.id }]);
  expect((await user.api('GET', at(other))).status).toBe(404);
  expect(await eventsOf(deployment, other)).toEqual(
    expect.arrayContaining(['member.removed', 'share.removed']),
  );
  expect((await deployment.move(id)).status).toBe('done');
});

test('every obstacle is named before any freeze', async () => {
  const { id, other, user } = await tiedPair('owner');
  const blocked = await addUser(deployment, other, { role: 'owner' }); // Cannot stand in for the one who leaves.
  await deployment.api('PATCH', `/v1/users/${blocked.id}`, { state: 'blocked' });
  const world = new World();
  world.resource({ id: other }, await personalOf(user), 'project');
  await world.save(deployment);
  await control('update control.organizations set isolated = true where id = $1', [other]);
  await deployment.sql(
    'eu-1',
    `insert into projects (organization_id, name) values (${id}, 'a'), (${other}, 'b');
     insert into issues (organization_id, project_id, title)
     select ${id} + ${other} - organization_id, id, 'link' from projects where organization_id in (${id}, ${other})`,
  );
  await deployment.ended(await deployment.post(at(other, 'freeze'), { reason: 'legal' }));

  const { status, error, obstacles } = await isolate(id);
  expect([status, error.code]).toEqual(['failed', 'not_isolable']);
  expect(obstacles).toEqual(
    [
      `user ${user.id} has their home in organization ${other}, which is isolated`,
      `organization ${other} without an owner`,
      `user ${user.id} has projects in their personal namespace`,
      `organization ${other} would change too`,
      "public.issues (project_id) has rows that are not this organization's",
      "public.issues (project_id) refers to another organization's",
    ].map((text) => expect.stringContaining(text)),
  );
  expect(await eventsOf(deployment, id)).not.toContain('start_read_only');
  expect((await deployment.api('POST', at(other, 'isolate'))).body.code).toBe('illegal_transition');
});

test('an abort changes nothing, and neither does an obstacle that arose after the plan', async () => {
  const { id, other, user } = await tiedPair();
  const first = await stalled(id);
  expect(await deployment.get(at(id))).toMatchObject({
    holds: ['isolation'],
    isolationDesired: true,
    isolated: false,
  });
  await deployment.post(`/v1/operations/${first.operation.id}/abort`);
  expect((await deployment.ended(first.operation)).status).toBe('aborted');
  await first.writer.query('commit');

  const second = await stalled(id);
  await deployment.api('PATCH', at(other, `users/${user.id}`), { role: 'owner' });
  await second.writer.query('commit');
  expect((await deployment.ended(second.operation)).error.code).toBe('not_isolable');

  expect(await deployment.get(at(id))).toMatchObject({
    state: 'active',
    isolationDesired: false,
    isolated: false,
  });
  expect(await homeOf(user)).toBe(other);
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});

test('another worker finishes what a killed one began', async () => {
  const { id, user } = await tiedPair();
  const { writer, operation } = await stalled(id);
  await deployment.kill(worker);
  await writer.query('commit');
  worker = await deployment.start('worker');
  expect((await deployment.ended(operation)).status).toBe('done');
  expect(await homeOf(user)).toBe(id);
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});

test('adopting again isolates neither a created organization nor one with an outside member', async () => {
  const created = await createActive(deployment);
  await deployment.sql('eu-1', `insert into organizations values (500, 'adopted')`);
  await deployment.ok('adopt', '--cell', 'eu-1', '500');
  await control(`update control.organizations set isolated = false where id = '500'`);
  const host = await createActive(deployment);
  await deployment.post(at('500', 'users'), { userId: (await addUser(deployment, host)).id });

  expect((await deployment.ok('adopt', '--cell', 'eu-1', created, '500')).notIsolated).toEqual([
    created,
    '500',
  ]);
  for (const id of [created, '500']) expect((await deployment.get(at(id))).isolated).toBe(false);
});
