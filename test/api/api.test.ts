import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { query, servers } from '../support/servers';

const deployment = useDeployment(forge, 'prepare');
let service;
let id;
beforeAll(async () => {
  await deployment.ok('install');
  [service, id] = await Promise.all([deployment.start('serve'), addOrganization(deployment)]);
});

test('every route in the OpenAPI document needs the token', async () => {
  const { body } = await deployment.api('GET', '/openapi.json', undefined, { authorization: '' });
  expect(body.paths).toHaveProperty(['/v1/moves', 'post']);
  for (const [path, methods] of Object.entries<object>(body.paths)) {
    for (const method of Object.keys(methods)) {
      const { status } = await deployment.api(method.toUpperCase(), path, undefined, {
        authorization: 'Bearer wrong',
      });
      expect([path, status]).toEqual([path, 401]);
    }
  }
});

test.each([
  ['{', 400, 'invalid_request'],
  [{ organizationId: '1', to: 'eu-2', dryrun: true }, 400, 'invalid_request'],
  [{ organizationId: '404', to: 'eu-2' }, 404, 'organization_not_found'],
  [{ organizationId: '1', to: 'mars' }, 422, 'cell_not_found'],
  [{ organizationId: '1', to: 'eu-1' }, 422, 'not_movable'],
])('the move %j gets a problem document and starts nothing', async (request, status, code) => {
  const response = await deployment.api('POST', '/v1/moves', request);
  expect(response).toMatchObject({ status, body: { status, code, detail: expect.any(String) } });
  expect(response.headers.get('content-type')).toContain('application/problem+json');
  expect((await deployment.get('/v1/moves')).items).toEqual([]);
});

test.each([
  ['move 404 --to eu-2', 1, 'organization_not_found'],
  ['move 1', 2, 'invalid_request'],
])('--json %s exits %d with one document', async (line, exit, code) => {
  const result = await deployment.cli('--json', ...line.split(' '));
  expect([result.code, JSON.parse(result.stdout).error.code]).toEqual([exit, code]);
});

test('classify names the cell', async () => {
  const path = '/v1/topology/classify?type=organization&value=';
  expect(await deployment.get(path + id)).toMatchObject({ cell: 'eu-1', epoch: 0 });
  expect(await deployment.get(`${path}404`)).toMatchObject({ status: 404 });
});

test('a second move is refused while the first goes on, and moves are paged newest first', async () => {
  const dry = await deployment.move(id, { dryRun: true });
  const move = await deployment.startMove(id);
  expect(await deployment.cli('move', id, '--to', 'eu-2')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(`under way: ${move.id}`),
  });
  await deployment.reach(move, 'awaiting_approval');

  const page = await deployment.get('/v1/moves?limit=1');
  expect(page.items).toMatchObject([{ id: move.id }]);
  expect(await deployment.get(`/v1/moves?limit=1&cursor=${page.nextCursor}`)).toMatchObject({
    items: [{ id: dry.id }],
    nextCursor: null,
  });
});

test('a move to a cell that cannot be reached names it, and starts nothing', async () => {
  const other = await addOrganization(deployment);
  const database = new URL(deployment.urls['eu-2']).pathname.slice(1);
  await query(servers.postgres['eu-2'], `alter database ${database} allow_connections false`);
  await query(
    servers.postgres['eu-2'],
    'select pg_terminate_backend(pid, 5000) from pg_stat_activity where datname = $1',
    [database],
  );

  expect(await deployment.cli('move', other, '--to', 'eu-2')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Cannot reach cell eu-2'),
  });
  expect((await deployment.get(`/v1/moves?organizationId=${other}`)).items).toEqual([]);
  await query(servers.postgres['eu-2'], `alter database ${database} allow_connections true`);
});

test('the service stops cleanly on SIGTERM, even while clients poll', async () => {
  const poll = async () => {
    while (await deployment.get(`/v1/organizations/${id}`).catch(() => false));
  };
  await Promise.all([poll(), poll(), deployment.kill(service, 'SIGTERM')]);
  expect(service.exitCode).toBe(0);
});
