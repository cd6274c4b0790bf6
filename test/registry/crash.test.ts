import { join } from 'node:path';
import { useDeployment } from '../support/deployment';
import { forge } from '../support/forge';
import { until } from '../support/servers';
import { addOrganizations, draftFor, NAMESPACES } from './support';

const deployment = useDeployment(forge, 'prepare');
const POINTS = ['before createNamespace', 'after createNamespace', 'before settleSlug', 'after settleSlug'];
let organizations, api;
beforeAll(async () => {
  await deployment.ok('install');
  organizations = await addOrganizations(deployment, 'eu-1', 8);
  api = await deployment.start('api');
});

const claims = (id) =>
  deployment.sql('control', 'select id, draft from control.registry_claims where organization_id = $1', [id]);
const rows = (id) =>
  deployment.sql('eu-1', 'select id from cellwright.registry_namespaces where organization_id = $1', [id]);

/** Makes the API's call wait inside its transaction, as it writes a claim, and kills the API there. */
async function killApiDuring(request) {
  const rival = await deployment.connect('control');
  await rival.query('begin; lock control.registry_claims in share mode');
  void request().catch(() => {});
  const waiting = `select from pg_locks where relation = 'control.registry_claims'::regclass and not granted`;
  await until(async () => (await deployment.sql('control', waiting)).length);
  await deployment.kill(api);
  await rival.query('rollback');
  api = await deployment.start('api');
}

test('a crash at each step of provisioning leaves a confirmed claim with its row, or neither', async () => {
  const [lost, frozen, ...crashed] = organizations.splice(0, 6);
  await killApiDuring(() => deployment.post(NAMESPACES, draftFor(lost)));

  const stops = new Map([[frozen, POINTS[0]], ...crashed.map((id, at) => [id, POINTS[at]])]);
  const worker = await deployment.start(
    'worker',
    ['--require', join(__dirname, '../chaos/probe.js')],
    (child) =>
      child.on('message', ({ id, point, organizationId }) => {
        if (stops.get(organizationId) === point) stops.delete(organizationId);
        else child.send(id, () => {});
      }),
  );
  const requests = [frozen, ...crashed].map((id) => deployment.api('POST', NAMESPACES, draftFor(id)));
  await until(() => stops.size === 0);
  await deployment.ended(await deployment.post(`/v1/organizations/${frozen}/freeze`, { reason: 'legal' }));
  await deployment.kill(worker);
  await deployment.start('worker');
  await Promise.all(requests);

  const unsettled = 'select from control.registry_claims where draft is not null';
  await until(async () => (await deployment.sql('control', unsettled)).length === 0);
  for (const id of [lost, frozen]) expect([await claims(id), await rows(id)]).toEqual([[], []]);
  for (const organization of crashed) {
    const { id } = await deployment.post(NAMESPACES, draftFor(organization));
    expect([await claims(organization), await rows(organization)]).toEqual([[{ id, draft: null }], [{ id }]]);
  }
  expect(await deployment.sql('control', 'select from control.registry_slugs')).toHaveLength(crashed.length);
});

test('a claim follows a merge that the cell had committed when the API died', async () => {
  const [from, into] = organizations;
  await deployment.start('worker');
  const { id } = await deployment.post(NAMESPACES, draftFor(from));
  await killApiDuring(() => deployment.post('/v1/registry/merges', { from, into }));
  expect(await rows(into)).toEqual([{ id }]);
  expect(await until(async () => (await claims(into))[0])).toEqual({ id, draft: null });
});
