import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';

const deployment = useDeployment(forge, 'prepare');
let worker;
beforeAll(async () => {
  await deployment.ok('install');
  [worker] = await Promise.all([deployment.start('worker'), deployment.start('api')]);
});

test('of a restore and a hard deletion that race, exactly one wins', async () => {
  const ids: string[] = [];
  while (ids.length < 12) ids.push(await addOrganization(deployment, { adopt: false }));
  await deployment.ok('adopt', '--cell', 'eu-1');

  const race = async (id, index) => {
    const call = (verb) => deployment.api('POST', `/v1/organizations/${id}/${verb}`);
    await call('soft-delete');
    const restoring = call('restore');
    // A restore has further to go, so give it a head start of a varying number of round trips.
    for (let trip = 0; trip < index * 2; trip++) await deployment.get(`/v1/organizations/${id}`);
    const [restore, erase] = await Promise.all([restoring, call('hard-delete')]);

    expect([
      [200, 409],
      [409, 202],
    ]).toContainEqual([restore.status, erase.status]);
    const erased = erase.status === 202 && (await deployment.reach(erase.body, 'done'));
    expect(await rowsOf(deployment, 'eu-1', id)).toHaveLength(erased ? 0 : 17);
    expect((await deployment.get(`/v1/organizations/${id}`)).state).toBe(erased ? undefined : 'active');
  };
  for (const [index, id] of ids.entries()) await race(id, index);
});

test('a rate-limited erasure shows progress, and its receipt is exact after the worker is killed', async () => {
  const id = await addOrganization(deployment, { issues: 200 });
  await deployment.post(`/v1/organizations/${id}/soft-delete`);
  const erasure = await deployment.post(`/v1/organizations/${id}/hard-delete`, { rowsPerSecond: 250 });

  await deployment.reach(erasure, ({ rows, totalRows }) => rows > 0 && totalRows === 602);
  await deployment.kill(worker);
  expect(await rowsOf(deployment, 'eu-1', id)).not.toEqual([]);
  await deployment.start('worker');

  expect(await deployment.reach(erasure, 'done')).toMatchObject({ receipt: { rows: 602 } });
  expect(await rowsOf(deployment, 'eu-1', id)).toEqual([]);
});
