import { createHmac, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { hooksSchema } from '../../domain/hooks';
import { create } from '../lifecycle/scene';
import { useScene } from '../move/scene';
import { tryWrite } from '../support/forge';
import { until } from '../support/servers';

const key = randomBytes(32);
const secret = `whsec_${key.toString('base64')}`;
const received: { path: string; id: string; signed: boolean; body }[] = [];
let answer: (body) => number | Promise<number>;

async function receive(request, response) {
  const raw = await text(request);
  const { 'webhook-id': id, 'webhook-timestamp': at, 'webhook-signature': signature } = request.headers;
  const expected = createHmac('sha256', key).update([id, at, raw].join('.')).digest('base64');
  const body = JSON.parse(raw);
  received.push({ path: request.url!, id: String(id), signed: signature === `v1,${expected}`, body });
  response.writeHead(await answer(body), { location: '/elsewhere' }).end('private words');
}
const receiver = createServer((request, response) => void receive(request, response));

const config = { drain: { escalateAfter: '300ms' } };
beforeAll(async () => {
  await once(receiver.listen(0, '127.0.0.1'), 'listening');
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  Object.assign(config, {
    hooks: [{ name: 'files', url: `${url}/hook?private`, secret }],
    escalation: { webhook: { url: `${url}/page?private`, secret } },
  });
});
const scene = useScene(4, { config });
const { deployment } = scene;
beforeEach(() => void (answer = () => 204));
afterAll(() => receiver.close().closeAllConnections());

const calls = (id) => received.filter(({ body }) => body.organizationId === id);
const distinct = (id) => [...new Map(calls(id).map((call) => [call.id, call.body])).values()];
const notices = (operation, type) =>
  received.filter(({ body }) => body.operation?.id === operation.id && body.type === `operation.${type}`);
const metrics = (token = deployment.token) =>
  fetch(`http://127.0.0.1:${deployment.port}/metrics`, { headers: { authorization: `Bearer ${token}` } });

test('a move copies while writable, syncs sealed before the flip, and purges, through failures', async () => {
  const id = scene.take();
  const failures = [500, 307, 202];
  const seen = {};
  answer = async ({ type }) => {
    if (type === 'copy' && failures.length > 0) return failures.shift()!;
    const found = [await tryWrite(deployment, 'eu-1', id), (await scene.organization(id)).cell];
    seen[type] ??= found;
    return 200;
  };
  const move = await scene.awaitingApproval(id);
  const notice = await until(() => notices(move, 'awaiting_approval')[0]);
  expect(notice.body.decisions).toEqual(['approve', 'abort']);
  await scene.decide(move, 'approve');
  await scene.expectMoved(move);
  await deployment.ok('moves', 'purge', move.id);

  expect(seen).toMatchObject({ copy: ['written', 'eu-1'], final_sync: ['CW001', 'eu-1'] });
  const common = {
    organizationId: id,
    operationId: move.id,
    epoch: expect.any(Number),
    from: 'eu-1',
    to: 'eu-2',
  };
  expect(distinct(id)).toEqual([
    ...['copy', 'copy', 'final_sync'].map((type) => ({ ...common, type, cells: ['eu-2'] })),
    { ...common, type: 'purge', cells: ['eu-1'] },
  ]);
  expect(
    new Set(
      calls(id)
        .slice(0, 4)
        .map((call) => call.id),
    ).size,
  ).toBe(1);
  expect(await (await metrics()).text()).toMatch(/^cellwright_recent_pause_seconds{percentile="50"} \d/m);
});

test('a silent hook escalates, outlasts a kill, and cannot hold up the abort', async () => {
  const id = scene.take();
  const rows = await scene.rows('eu-1', id);
  answer = ({ type }) => (type === 'copy' ? 204 : type === 'final_sync' ? new Promise(() => {}) : 503);
  const move = await deployment.startMove(id, { autoApprove: true });
  const syncing = () => notices(move, 'escalated').filter(({ body }) => body.operation.pauseMs !== null);
  const escalations = () => new Set(syncing().map((notice) => notice.id)).size;
  const isHook = ({ body }) => body.operation.blockers[0].kind === 'hook';

  expect((await until(() => syncing().find(isHook))).body).toMatchObject({
    decisions: ['wait', 'kill', 'abort'],
    operation: { blockers: [{ kind: 'hook', worker: 'files', detail: 'final_sync has not answered yet' }] },
  });
  const page = await (await metrics()).text();
  expect(page).toContain('cellwright_operations_needing_decision{status="escalated"} 1');
  expect(page).toContain('cellwright_escalated_blockers{kind="hook"} 1');
  expect(page).toMatch(/^cellwright_frozen_organizations{reason="\w+"} 1$/m);
  expect(page).not.toContain('cellwright_oldest_pause_seconds 0\n');

  const before = escalations();
  await scene.decide(move, 'kill');
  await until(() => escalations() > before);
  await scene.decide(move, 'abort');
  expect(await deployment.ended(move)).toMatchObject({ status: 'aborted' });
  await scene.expectUnmoved(id, rows);

  const error = async () => (await deployment.get(`/v1/moves/${move.id}`)).error.message;
  await until(async () => (await error()).includes('discard answered 503'));
  answer = () => 204;
  await until(async () => (await error()) === 'Aborted by admin.');
  expect(distinct(id).at(-1)).toMatchObject({ type: 'discard', cells: ['eu-2'] });
  expect(syncing().length).toBeGreaterThan(escalations()); // Refused notices were sent again.
});

test('a failing hook fails an erasure and tells a person, and a retry finishes it', async () => {
  const id = scene.take();
  answer = ({ type }) => (type === 'erase' ? 500 : 202);
  await deployment.post(`/v1/organizations/${id}/soft-delete`);
  const erasure = await deployment.post(`/v1/organizations/${id}/hard-delete`, { withContents: true });

  expect((await until(() => notices(erasure, 'failed')[0])).body.decisions).toEqual(['retry']);
  expect(JSON.stringify(await scene.organization(id))).toContain('erase answered 500');
  answer = () => 204;
  await deployment.post(`/v1/organizations/${id}/hard-delete`, { withContents: true });
  expect(await deployment.ended(erasure)).toMatchObject({ status: 'done' });
  expect(distinct(id)).toMatchObject([{ type: 'erase', cells: ['eu-1', 'eu-2'] }]);
});

test('an evacuation tells a person that it awaits approval, and that it has failed', async () => {
  const id = scene.take();
  const evacuation = await deployment.post('/v1/evacuations', {
    from: 'eu-1',
    to: 'eu-2',
    organizationIds: [id],
  });
  const sent = () => received.map(({ body }) => body).filter((body) => body.evacuation?.id === evacuation.id);
  await until(() => sent().length);
  await (await deployment.temporal()).workflow.getHandle(evacuation.workflowId).signal('decided');
  await deployment.post(`/v1/organizations/${id}/soft-delete`);
  await deployment.post(`/v1/evacuations/${evacuation.id}/approve`);
  await until(() => sent().some(({ type }) => type === 'evacuation.failed'));
  expect(sent()).toMatchObject([
    {
      type: 'evacuation.awaiting_approval',
      decisions: ['approve', 'abort'],
      evacuation: { counts: { pending: 1 } },
    },
    { type: 'evacuation.failed', decisions: [], evacuation: { error: { code: 'evacuation_incomplete' } } },
  ]);
});

test('an organization is not active until its stores are provisioned', async () => {
  answer = () => 202;
  const { id } = await create(deployment, { confirm: true });
  await until(() => calls(id).length > 2);
  expect(await scene.organization(id)).toMatchObject({ state: 'confirmed' });
  answer = () => 204;
  await until(async () => (await scene.organization(id)).state === 'active');
  expect(distinct(id)).toMatchObject([{ type: 'provision', cells: [(await scene.organization(id)).cell] }]);
});

test('every call so far was signed, no redirect was followed, and the log has no secret', () => {
  expect(received.length).toBeGreaterThan(0);
  expect(received.filter(({ signed, path }) => !signed || path === '/elsewhere')).toEqual([]);
  expect(deployment.log).not.toMatch(/private|whsec_/);
});

test('metrics need a token', async () => {
  expect((await metrics('wrong')).status).toBe(401);
});

test('a weak secret, a password in a URL and a repeated name are refused', () => {
  const hook = { name: 'git', url: 'http://127.0.0.1/a@b', secret };
  const lists = [
    [hook],
    [{ ...hook, secret: 'whsec_abcd' }],
    [{ ...hook, url: 'http://a:b@127.0.0.1' }],
    [hook, hook],
  ];
  expect(lists.map((list) => hooksSchema.safeParse(list).success)).toEqual([true, false, false, false]);
});
