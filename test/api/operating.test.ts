import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client } from '@temporalio/client';
import getPort from 'get-port';
import { parse } from 'yaml';
import { limited } from '../../api/limits';
import { Refusal } from '../../domain/errors';
import { SEARCH_ATTRIBUTES } from '../../domain/labels';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { until } from '../support/servers';
import { addUser } from '../support/users';

const deployment = useDeployment(forge, 'prepare');
const [alice, dashboard] = [randomUUID(), randomUUID()];
const bearer = (token) => ({ authorization: `Bearer ${token}` });
const scrape = async () =>
  (await fetch(`http://127.0.0.1:${deployment.port}/metrics`, { headers: bearer(dashboard) })).text();

beforeAll(async () => {
  const tokens = [
    { name: 'alice', token: alice, role: 'admin' },
    { name: 'dashboard', token: dashboard, role: 'reader' },
  ];
  deployment.configure({ api: { ...(deployment.config.api as object), tokens } });
  await deployment.ok('install');
  await deployment.start('api');
});

test('readiness reports a missing worker, and fails only for what this replica needs', async () => {
  expect(await deployment.api('GET', '/readyz')).toMatchObject({
    status: 200,
    body: { status: 'degraded', problems: expect.arrayContaining(['No worker polls the task queue.']) },
  });
  const listen = `127.0.0.1:${await getPort({ host: '127.0.0.1' })}`;
  deployment.configure({ worker: { listen } });
  await deployment.start('worker');
  await until(async () => (await deployment.get('/readyz')).status === 'ok');
  const ofWorker = async (path) => (await fetch(`http://${listen}${path}`)).status;
  expect(await Promise.all(['/healthz', '/readyz', '/v1/moves'].map(ofWorker))).toEqual([200, 200, 404]);

  await deployment.sql('control', 'alter table control.migrations rename to hidden');
  const { body } = await deployment.api('GET', '/readyz');
  const workerStatus = await ofWorker('/readyz');
  await deployment.sql('control', 'alter table control.hidden rename to migrations');
  expect(workerStatus).toBe(503);
  expect(body).toMatchObject({ status: 503, detail: expect.stringContaining('cellwright install') });
});

test('every route refuses no token, a wrong token, a reader that writes and a user without the right', async () => {
  const [id, home] = await Promise.all([addOrganization(deployment), addOrganization(deployment)]);
  const [member, stranger] = [await addUser(deployment, id), await addUser(deployment, home)];
  const paths = Object.entries<object>((await deployment.get('/openapi.json')).paths);
  expect(paths.length).toBeGreaterThan(50);
  for (const [path, methods] of [...paths, ['/metrics', { get: { description: 'For admins.' } }] as const]) {
    for (const [method, { description }] of Object.entries(methods)) {
      const cases: [Record<string, string>, number][] = [
        [{ authorization: '' }, 401],
        [bearer('wrong'), 401],
      ];
      if (method !== 'get') cases.push([bearer(dashboard), 403]);
      if (/^For (admins|the organization's owners)/.test(description)) cases.push([member.headers, 403]);
      if (path.startsWith('/v1/organizations/{id}')) cases.push([stranger.headers, 404]);
      const url = path.replace('{id}', id);
      const replies = await Promise.all(
        cases.map(([headers]) => deployment.api(method.toUpperCase(), url, undefined, headers)),
      );
      expect([method, path, replies.map(({ status }) => status)]).toEqual([
        method,
        path,
        cases.map(([, status]) => status),
      ]);
    }
  }
});

test('a move can be followed by token name, request id, search attribute, details and metrics', async () => {
  const organizationId = await addOrganization(deployment);
  const headers = { ...bearer(alice), 'x-request-id': 'ticket-7' };
  const reply = await deployment.api('POST', '/v1/moves', { organizationId, to: 'eu-2' }, headers);
  expect(reply.headers.get('x-request-id')).toBe('ticket-7');
  const move = await deployment.reach(reply.body, 'awaiting_approval');

  const temporal = await deployment.temporal();
  const query = `TaskQueue = '${deployment.prefix}' and CellwrightOrganization = '${organizationId}' and CellwrightCell = 'eu-2'`;
  const isFound = async (phase) =>
    (await temporal.workflow.count(`${query} and CellwrightPhase = '${phase}'`)).count;
  await until(() => isFound('awaiting_approval'));
  const handle = temporal.workflow.getHandle(move.workflowId);
  expect(await (await handle.describe()).staticSummary()).toContain(`${organizationId}: eu-1 to eu-2`);
  expect(await handle.query('__temporal_workflow_metadata')).toMatchObject({
    currentDetails: expect.stringMatching(/awaiting_approval.*copying.*rows: +\d+ of.*none.*approve, abort/s),
  });

  const metrics = await scrape();
  expect(metrics).toContain(`lag_changes{organization_id="${organizationId}",status="awaiting_approval"} 0`);
  const [{ rules }] = parse(readFileSync(join(__dirname, '../../deploy/alerts.yml'), 'utf8')).groups;
  for (const name of rules.flatMap(({ expr }) => expr.match(/cellwright_\w+/g) ?? []))
    expect(metrics).toContain(`# TYPE ${name} `);

  await handle.signal('approve');
  await until(() => isFound('done'));
  await until(() => deployment.log.includes('operation ended')); // Temporal's runtime holds lines briefly, to order them.
  const lines = deployment.log
    .split('\n')
    .filter((line) => line.includes(move.id))
    .map((line) => JSON.parse(line));
  expect(lines).toContainEqual(
    expect.objectContaining({ correlation_id: 'ticket-7', operation_id: move.id }),
  );
  const own = lines.filter(
    (line) => line.correlation_id === move.id && line.organization_id === organizationId,
  );
  expect(own.map(({ status }) => status).join(' ')).toMatch(
    /preflight copying awaiting_approval .*draining switching done/,
  );
  expect(own.at(-1).msg).toBe('operation ended');

  const env = { CELLWRIGHT_API_URL: `http://127.0.0.1:${deployment.port}`, CELLWRIGHT_API_TOKEN: dashboard };
  const args = [
    join(__dirname, '../../dist/cli/main.js'),
    '--config=absent.yml',
    '--json',
    'org',
    'show',
    organizationId,
  ];
  expect(JSON.parse((await promisify(execFile)(process.execPath, args, { env })).stdout).cell).toBe('eu-2');
  expect((await deployment.get(`/v1/organizations/${organizationId}/audit-events`)).items).toContainEqual(
    expect.objectContaining({ event: 'move.requested', actor: { type: 'automation', name: 'alice' } }),
  );
});

test('a search finds every workflow of an organization, and an evacuation by its cells', async () => {
  const id = await addOrganization(deployment);
  await deployment.post(`/v1/organizations/${id}/soft-delete`);
  await deployment.post(`/v1/organizations/${id}/restore`);
  await deployment.ok('evacuate', 'eu-1', id, '--to', 'eu-2', '--auto-approve', '--rate', '1000');
  const temporal = await deployment.temporal();
  const find = (type, where) =>
    until(async () => {
      const query = `TaskQueue = '${deployment.prefix}' and WorkflowType = '${type}' and CellwrightCell = 'eu-1' and ${where}`;
      for await (const { workflowId } of temporal.workflow.list({ query }))
        return (await temporal.workflow.getHandle(workflowId).describe()).staticSummary();
      return undefined;
    });
  const own = (phase) => `CellwrightOrganization = '${id}' and CellwrightPhase = '${phase}'`;
  expect(await find('organizationLifecycle', own('done'))).toBe(`\`lifecycle of organization ${id}: eu-1\``);
  expect(await find('retireSource', own('retiring'))).toBe(
    `\`source copy of organization ${id}: eu-1 to eu-2\``,
  );
  expect(await find('evacuateCell', `CellwrightPhase = 'done'`)).toBe('`evacuation: eu-1 to eu-2`');
});

describe('where the namespace lacks the search attributes', () => {
  const bare = useDeployment(forge, 'prepare');

  test('commands, moves and evacuations run without them', async () => {
    const { connection, workflowService } = await bare.temporal();
    const namespace = bare.prefix;
    await workflowService.registerNamespace({
      namespace,
      workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
    });
    const client = new Client({ connection, namespace });
    await until(() => client.workflow.count().catch(() => false));
    bare.configure({ temporal: { ...(bare.config.temporal as object), namespace } });
    await bare.ok('install');
    await bare.start('serve');
    const searchAttributes = Object.values(SEARCH_ATTRIBUTES).map(({ name }) => name);
    await connection.operatorService.removeSearchAttributes({ namespace, searchAttributes });
    await until(() =>
      client.workflow.count(`CellwrightPhase = ''`).then(
        () => false,
        () => true,
      ),
    );

    const id = await addOrganization(bare);
    await bare.post(`/v1/organizations/${id}/soft-delete`);
    await bare.post(`/v1/organizations/${id}/restore`);
    const { workflowId } = await bare.ok('evacuate', 'eu-1', '--to', 'eu-2', '--auto-approve');
    expect(await bare.ok('moves', 'purge')).toMatchObject({ sourceCopy: 'purged' });
    const run = await client.workflow.getHandle(workflowId).describe();
    expect(run.typedSearchAttributes.get(SEARCH_ATTRIBUTES.phase)).toBeUndefined();
    expect(await run.staticSummary()).toContain('evacuation');
  });
});

test('limits hold back a busy caller and a guessing address, and nobody else', async () => {
  const admit = limited(
    async (name) => {
      if (!name) throw new Refusal('unauthenticated', '');
      return { actor: { type: 'automation', name }, isAdmin: true };
    },
    { perSecond: 2, failuresPerMinute: 1 },
  );
  const ask = (name, address) =>
    admit(name, address).then(
      () => 'ok',
      ({ code }) => code,
    );
  expect(await Promise.all(['busy', 'busy', 'busy', 'router'].map((name) => ask(name, 'a')))).toEqual([
    'ok',
    'ok',
    'rate_limited',
    'ok',
  ]);
  expect([await ask('', 'a'), await ask('', 'a'), await ask('guessed', 'a')]).toEqual([
    'unauthenticated',
    'rate_limited',
    'rate_limited',
  ]);
  expect([await ask('router', 'a'), await ask('guessed', 'b')]).toEqual(['ok', 'ok']);
});
