import fc from 'fast-check';
import { PROCEDURES } from '../../domain/people/billable';
import { RESOURCE_ROLES } from '../../domain/people/roles';
import { Deployment } from '../support/deployment';
import { forge } from '../support/forge';
import { addUser } from '../support/users';
import { decide } from './model';
import { World } from './world';

const deployment = new Deployment();
beforeAll(async () => {
  await deployment.prepare(forge);
  await deployment.ok('install');
  await deployment.start('api');
});
afterAll(() => deployment.close());

const at = (organization, rest = '', top?, query = '') =>
  `/v1/organizations/${organization.id}/billable${rest}?${top ? `groupId=${top.id}&` : ''}${query}`;

// A user, then the step for the group's subscription and for the licence. A leading + marks a billable one.
const CASES = [
  [{ role: 'owner', row: 'banned' }, 'not_in_organization', 'not_in_organization'],
  [{ role: 'owner', row: 'removing' }, 'not_in_organization', 'not_in_organization'],
  [{ role: 'owner', state: 'blocked' }, 'inactive', 'inactive'],
  [{}, 'no_membership', '+no_membership'],
  [{ plan: 'ultimate' }, 'no_membership', 'no_membership_on_ultimate'],
  [{ role: 'developer', of: 'sibling' }, 'no_membership', '+member'],
  [{ role: 'developer', kind: 'project_bot' }, 'bot', '+member'],
  [{ role: 'developer', kind: 'service_account' }, 'bot', '+member'],
  [{ role: 'developer', kind: 'internal_bot' }, 'bot', 'internal_user'],
  [{ kind: 'ghost' }, 'no_membership', 'internal_user'],
  [{ role: 'developer', grant: { state: 'invited' } }, 'pending', '+no_membership'],
  [{ role: 'developer', grant: { state: 'requested' } }, 'pending', '+no_membership'],
  [{ role: 'minimal_access' }, 'minimal_access', '+guest'],
  [{ role: 'guest' }, '+member', '+guest'],
  [{ role: 'guest', plan: 'ultimate' }, 'guest_on_ultimate', 'guest_on_ultimate'],
  [
    { role: 'guest', plan: 'ultimate', grant: { exceedsGuest: false } },
    'guest_on_ultimate',
    'guest_on_ultimate',
  ],
  [{ role: 'guest', plan: 'ultimate', grant: { exceedsGuest: true } }, '+member', '+member'],
  [{ role: 'reporter', plan: 'ultimate', of: 'subgroup' }, '+member', '+member'],
  [{ role: 'reporter', of: 'project' }, '+member', '+member'],
  [{ role: 'owner', of: 'invited' }, '+member', '+member'],
  [{ role: 'owner', of: 'aboveInvited' }, '+member', '+member'],
  [{ role: 'owner', of: 'belowInvited' }, 'no_membership', '+member'],
  [{ role: 'owner', of: 'invited', cap: 'guest', plan: 'ultimate' }, 'guest_on_ultimate', '+member'],
];

test.each(CASES)('%j is %s for its group and %s for the licence', async (given, subscription, licence) => {
  const world = new World();
  const organization = world.organization(given.plan);
  const under = (parent?, kind?) => world.resource(organization, parent, kind);
  const [top, sibling, aboveInvited] = [under(), under(), under()];
  const [subgroup, invited] = [under(top), under(aboveInvited)];
  const project = under(subgroup, 'project');
  const places = { top, sibling, subgroup, project, invited, aboveInvited, belowInvited: under(invited) };
  world.share(project, invited, given.cap ?? 'developer');
  const user = world.user(organization, given);
  if (given.role) world.grant(user, places[given.of ?? 'top'], given.role, given.grant);
  await world.save(deployment);

  const stepFor = async (group?) => {
    const { billable, step } = await deployment.get(at(organization, `/users/${user.id}`, group));
    return `${billable ? '+' : ''}${step}`;
  };
  expect([await stepFor(top), await stepFor()]).toEqual([subscription, licence]);
});

test('those cases reach every leaf of both procedures', () => {
  for (const [column, rules] of [PROCEDURES.subscription, PROCEDURES.licence].entries()) {
    const leaves = rules.map(({ step, billable }) => `${billable ? '+' : ''}${step}`);
    expect(CASES.map((row) => row[column + 1])).toEqual(expect.arrayContaining(leaves));
  }
});

const mostly = (usual: string, ...others: string[]) => fc.constantFrom(usual, usual, usual, usual, ...others);
const several = <T>(item: fc.Arbitrary<T>, maxLength: number) =>
  fc.array(item, { minLength: 1, maxLength, size: 'max' });
const role = fc.constantFrom('guest', ...RESOURCE_ROLES);
const drafts = fc.record({
  plan: fc.constantFrom('standard', 'ultimate'),
  resources: several(fc.record({ parent: fc.nat(), kind: mostly('group', 'project') }), 14),
  users: several(
    fc.record({
      kind: mostly('human', 'project_bot', 'internal_bot'),
      state: mostly('active', 'deactivated'),
      row: mostly('active', 'banned'),
      abroad: mostly('active', 'removing', 'none'),
      grants: fc.array(
        fc.record({
          of: fc.nat(),
          role,
          state: mostly('active', 'invited'),
          exceedsGuest: fc.constantFrom(undefined, undefined, true, false),
        }),
        { maxLength: 3 },
      ),
    }),
    14,
  ),
  shares: several(fc.record({ of: fc.nat(), group: fc.nat(), role }), 6),
});
const pick = (items, index: number) => items[index % items.length];

test('counts, pages and steps agree with a plain model over random hierarchies with shares', () =>
  fc.assert(
    fc.asyncProperty(drafts, async (draft) => {
      const world = new World();
      const [organization, other] = [world.organization(draft.plan), world.organization()];
      const [top] = [organization, organization, other].map((owner) => world.resource(owner));
      const groups = () => world.resources.filter(({ kind }) => kind === 'group');
      for (const { parent, kind } of draft.resources) {
        const above = pick(groups(), parent);
        world.resource({ id: above.organization_id }, above, kind);
      }
      for (const { abroad, grants, ...traits } of draft.users) {
        const user = world.user(organization, traits);
        if (abroad !== 'none') world.join(user, other, abroad);
        for (const [resource, grant] of new Map(grants.map((each) => [pick(world.resources, each.of), each])))
          world.grant(user, resource, grant.role, grant);
      }
      for (const share of draft.shares) {
        const [resource, group] = [pick(world.resources, share.of), pick(groups(), share.group)];
        const isShared = world.shares.some(
          (row) => row.resource_id === resource.id && row.group_id === group.id,
        );
        if (resource !== group && !isShared) world.share(resource, group, share.role);
      }
      await world.save(deployment);

      for (const group of [top, undefined]) {
        const expected = world.users
          .map((user) => [user.id, ...decide(world, user, organization, group)])
          .filter(([, , step]) => step !== 'not_in_organization');
        const listed: unknown[] = [];
        for (let cursor = '0'; cursor;) {
          const page = await deployment.get(
            at(organization, '/users', group, `all=true&limit=8&cursor=${cursor}`),
          );
          listed.push(...page.items.map(({ userId, billable, step }) => [userId, billable, step]));
          cursor = page.nextCursor;
        }
        expect(listed).toEqual(expected);
        const { billable } = await deployment.get(at(organization, '', group));
        expect(billable).toBe(expected.filter(([, isBillable]) => isBillable).length);
      }
    }),
    { seed: 20, numRuns: 60 },
  ));

test("seat use is an owner's decision, and leaves a member billable", async () => {
  const world = new World();
  const [organization, other] = [world.organization(), world.organization()];
  const foreign = world.resource(other);
  await world.save(deployment);
  const owner = await addUser(deployment, organization.id, { role: 'owner' });
  const member = await addUser(deployment, organization.id);
  const stranger = await addUser(deployment, other.id, { role: 'owner' });
  const unseat = async (caller, { id }) =>
    (await caller.api('PUT', `/v1/organizations/${organization.id}/users/${id}/seat`, { usesSeat: false }))
      .status;

  expect([
    await unseat(member, member),
    await unseat(stranger, member),
    await unseat(owner, stranger),
  ]).toEqual([403, 404, 404]);
  expect(await unseat(owner, member)).toBe(200);
  expect(await deployment.ok('billable', organization.id)).toMatchObject({
    billable: 2,
    seats: 1,
    billableWithoutSeat: 1,
  });

  for (const rest of ['', '/users', '/export', `/users/${member.id}`]) {
    expect((await member.api('GET', at(organization, rest))).status).toBe(403);
    expect((await stranger.api('GET', at(organization, rest))).status).toBe(404);
    expect((await owner.api('GET', at(organization, rest, foreign))).body.code).toBe('not_found');
  }
  for (const userId of [stranger.id, 987_654_321]) {
    const { body } = await owner.api('GET', at(organization, `/users/${userId}`));
    expect(body).toEqual({ userId, billable: false, step: 'not_in_organization' });
  }
});

test('a page reaches past a long run of members who are not billable', async () => {
  const world = new World();
  const organization = world.organization();
  const users = Array.from({ length: 90 }, (_, n) =>
    world.user(organization, { state: n % 40 === 5 ? 'active' : 'blocked' }),
  );
  await world.save(deployment);

  const first = await deployment.get(at(organization, '/users', undefined, 'limit=2'));
  const rest = await deployment.get(
    at(organization, '/users', undefined, `limit=2&cursor=${first.nextCursor}`),
  );
  expect([...first.items, ...rest.items].map(({ userId }) => userId)).toEqual(
    [5, 45, 85].map((n) => users[n].id),
  );
  expect(rest.nextCursor).toBeNull();
});

test('an export has every billable member, and no cell that a spreadsheet would run', async () => {
  const world = new World();
  const organization = world.organization();
  const { id } = world.user(organization, { username: '=SUM(1,2);"x"' });
  world.user(organization, { state: 'blocked' });
  for (let n = 0; n < 5000; n++) world.user(organization);
  await world.save(deployment);

  const lines = (await deployment.cli('billable', organization.id, '--csv')).stdout.trimEnd().split('\r\n');
  expect(lines).toHaveLength(5002);
  expect(lines.slice(0, 2)).toEqual([
    '"userId","username","role","usesSeat","billable","step"',
    `${id},"'=SUM(1,2);""x""",,true,true,"no_membership"`,
  ]);
});
