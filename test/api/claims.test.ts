import { EventEmitter, once } from 'node:events';
import { classifier } from '../../db/control/claims';
import { bindNames } from '../../db/placeholders';
import { Database } from '../../db/postgres';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { until } from '../support/servers';

const slug = 'select from projects where lower(slug) = :value and organization_id = :organizationId';
const deployment = useDeployment({ ...forge, config: { claims: { slug }, claimTimeout: '1s' } }, 'prepare');
let ours, theirs;
beforeAll(async () => {
  await deployment.ok('install');
  [ours, theirs] = await Promise.all([
    addOrganization(deployment),
    addOrganization(deployment),
    deployment.start('api'),
  ]);
});

const send = (id, action, type, ...values) =>
  deployment.api('POST', `/v1/organizations/${id}/${action}`, {
    claims: values.map((value) => ({ type, value })),
  });
const holder = async (type, value) =>
  (await deployment.get(`/v1/topology/classify?type=${type}&value=${value}`)).organizationId;

test('a batch is claimed whole or not at all, and only its holder releases it', async () => {
  expect((await send(ours, 'claims', 'host', 'Émile')).body.claims).toEqual([
    { type: 'host', value: 'émile', confirmed: true },
  ]);
  expect((await send(theirs, 'claims', 'host', 'free', 'ÉMILE')).status).toBe(409);
  expect((await send(theirs, 'claims/release', 'host', 'émile')).body).toEqual({ released: 0 });
  expect([await holder('host', 'free'), await holder('host', 'éMILE')]).toEqual([undefined, ours]);
  await send(ours, 'claims/release', 'host', 'ÉMILE');
  expect((await send(theirs, 'claims', 'host', 'free', 'ÉMILE')).status).toBe(200);
});

test('concurrent lookups each get their own answer', async () => {
  const odd = ['null', '{a,"b\\}'];
  await send(ours, 'claims', 'label', odd[0]);
  await send(theirs, 'claims', 'label', odd[1]);
  const cases = [
    ['label', 'NULL', ours],
    ['label', 'unclaimed', undefined],
    ['label', odd[1], theirs],
    ['organization', ours, ours],
    ['registry_slug', odd[0], undefined],
  ];
  const asked = Array.from({ length: 10 }, () => cases).flat();
  expect(await Promise.all(asked.map(([type, value]) => holder(type, encodeURIComponent(value))))).toEqual(
    asked.map(([, , organizationId]) => organizationId),
  );
});

test('a lookup never takes its answer from a query that began before it', async () => {
  const control = new Database('control', deployment.urls.control);
  const first = new EventEmitter();
  let queries = 0;
  const classify = classifier({
    async rows(text, values) {
      const isFirst = ++queries === 1;
      const rows = await control.rows<never>(text, values);
      if (isFirst) {
        first.emit('read');
        await once(first, 'released');
      }
      return rows;
    },
  });
  try {
    const name = { type: 'label', value: 'late' };
    const before = [classify(name), classify(name)];
    await once(first, 'read');
    await send(ours, 'claims', name.type, name.value);
    const after = classify(name);
    first.emit('released');
    expect(await Promise.all([...before, after])).toMatchObject([null, null, { organizationId: ours }]);
    expect(queries).toBe(2);
  } finally {
    await control.close();
  }
});

test.each(['organization', 'organization_path', 'path', 'username', 'email', 'registry_slug'])(
  "the type %s is not an application's",
  async (type) => {
    for (const action of ['claims', 'claims/release'])
      expect((await send(ours, action, type, 'x')).status).toBe(400);
  },
);

test('a reserved claim is confirmed if its record was written and released if not, by a worker that comes later', async () => {
  expect((await send(ours, 'claims', 'slug', 'Written', 'crashed')).body.claims).toMatchObject([
    { confirmed: false },
    { confirmed: false },
  ]);
  expect((await send(theirs, 'claims', 'slug', 'crashed')).status).toBe(409);
  await deployment.sql('eu-1', `update projects set slug = 'Written' where organization_id = $1`, [ours]);
  await deployment.start('worker');
  await until(async () => !(await holder('slug', 'crashed')));
  expect(
    await deployment.sql('control', `select value, confirmed from control.claims where type = 'slug'`),
  ).toEqual([{ value: 'written', confirmed: true }]);
});

test('placeholders are not sought in casts, text or comments', () => {
  const rest = `':a', E'\\':a', ":a", $q$:a$q$, 1::a /* :a */ -- :a`;
  expect(bindNames(`select :a::text, :a, ${rest}`, { a: 7 })).toEqual([
    `select $1::text, $2, ${rest}`,
    [7, 7],
  ]);
});
