import { Queue } from 'bullmq';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge, tryWrite } from '../support/forge';
import { servers, until } from '../support/servers';

const deployment = useDeployment({ ...forge, config: { defaultOrganization: '1' } }, 'prepare');
let worker;
let unused: string[];
const take = (amount) => unused.splice(0, amount);

beforeAll(async () => {
  await deployment.ok('install');
  unused = [];
  while (unused.length < 20) unused.push(await addOrganization(deployment, { adopt: false }));
  [worker] = await Promise.all([
    deployment.start('worker'),
    deployment.start('api'),
    deployment.ok('adopt', '--cell', 'eu-1'),
  ]);
});

const start = (organizationIds, options = {}) =>
  deployment.post('/v1/evacuations', {
    from: 'eu-1',
    to: 'eu-2',
    organizationIds,
    autoApprove: true,
    ...options,
  });
const reach = ({ id }, fits) =>
  until(async () => {
    const evacuation = await deployment.get(`/v1/evacuations/${id}`);
    return fits(evacuation) && evacuation;
  });
const ended = (evacuation) => reach(evacuation, ({ finishedAt }) => finishedAt);
const cellsOf = (ids) =>
  Promise.all(ids.map(async (id) => (await deployment.get(`/v1/organizations/${id}`)).cell));
const collide = (id) =>
  deployment.sql(
    'eu-2',
    `set session_replication_role = replica; insert into organizations values (${id}, 'in the way')`,
  );

async function cli(...args) {
  const { code, stdout, stderr } = await deployment.cli('--json', ...args);
  return { code, stderr, ...JSON.parse(stdout) };
}

/** A job due next week, which escalates a move at once. */
async function block(id) {
  const queue = new Queue('mail', { connection: { url: servers.valkey['eu-1'] }, prefix: deployment.prefix });
  await queue.add('send', { meta: { organizationId: id } }, { delay: 7 * 24 * 3600 * 1000 });
  await queue.close();
}

test('the plan says who cannot move and why, and one approval moves the rest', async () => {
  const ids = take(5);
  const [, held, deleted, busy] = ids;
  await deployment.ended(await deployment.post(`/v1/organizations/${held}/freeze`, { reason: 'billing' }));
  await deployment.post(`/v1/organizations/${deleted}/soft-delete`, { withContents: true });
  await deployment.startMove(busy!);

  const plan = await cli('evacuate', 'eu-1', '--to', 'eu-2', ...ids);

  expect(plan).toMatchObject({ code: 3, status: 'awaiting_approval', counts: { pending: 1, skipped: 4 } });
  expect(plan.skipped.map(({ obstacle }) => obstacle).sort()).toEqual(['busy', 'default', 'deleted', 'held']);
  await expect(start(undefined)).rejects.toThrow(`under way: ${plan.id}`);

  const summary = await cli('evacuations', 'approve');

  expect(summary).toMatchObject({ code: 1, status: 'failed', counts: { moved: 1, skipped: 4 } });
  expect(summary.decisions).toMatchObject([
    { decision: 'request' },
    { decision: 'approve', actor: { type: 'automation' } },
  ]);
  expect(await cellsOf(ids)).toEqual(['eu-1', 'eu-1', 'eu-1', 'eu-1', 'eu-2']);
});

test('refuses a request that cannot be meant', async () => {
  await expect(start([])).rejects.toThrow('400');
  await expect(start(undefined, { to: 'eu-1' })).rejects.toThrow('its own destination');
  await expect(start(['999'])).rejects.toThrow('no such organization');
  expect((await deployment.get('/v1/evacuations?unfinished=true')).items).toEqual([]);
});

test('a dry run finds every failure; one does not stop the real run, and the set number does', async () => {
  const ids = take(4);
  await Promise.all([ids[0], ids[2]].map(collide));

  expect(await ended(await start(ids, { dryRun: true }))).toMatchObject({
    status: 'failed',
    counts: { moved: 2, failed: 2 },
  });
  expect(await cellsOf(ids)).toEqual(['eu-1', 'eu-1', 'eu-1', 'eu-1']);

  const ordered = await start(ids, { concurrency: 1, maxFailures: 1 });
  const stopped = await ended(ordered);
  expect(stopped).toMatchObject({
    status: 'failed',
    counts: { failed: 1 },
    error: { message: expect.stringContaining('limit') },
  });
  expect(stopped.obstacles.stopped).toBeGreaterThan(0);
  expect(stopped.failed[0].why).toContain('organizations');

  expect(await ended(await start(ids, { concurrency: 1 }))).toMatchObject({ counts: { failed: 2 } });
  expect(await cellsOf(ids)).toEqual(['eu-1', 'eu-2', 'eu-1', 'eu-2']);
});

test('shows an escalated move, which is answered as any other', async () => {
  const ids = take(2);
  await block(ids[0]);

  const waiting = await cli('evacuate', 'eu-1', '--to', 'eu-2', '--auto-approve', ...ids);
  const move = waiting.moving.find(({ status }) => status === 'escalated');

  expect(waiting).toMatchObject({ code: 3, status: 'escalated' });
  expect(waiting.stderr).toContain(`moves wait|kill|abort ${move.id}`);
  await deployment.post(`/v1/moves/${move.id}/kill`);
  expect(await cli('evacuations', 'show', '--follow')).toMatchObject({ code: 0, counts: { moved: 2 } });
});

test('signals approve it and abort it, which undoes the move under way and starts no more', async () => {
  const ids = take(2);
  await Promise.all(ids.map(block));
  const evacuation = await start(ids, { concurrency: 1, autoApprove: false });
  const workflow = (await deployment.temporal()).workflow.getHandle(evacuation.workflowId);
  const queried = (status) =>
    until(async () => (await workflow.query<{ status: string }>('status')).status === status);
  await queried('awaiting_approval');
  await workflow.signal('approve');
  await queried('escalated');

  await workflow.signal('abort');

  expect(await workflow.result()).toBe('aborted');
  const { obstacles, skipped } = await ended(evacuation);
  expect(obstacles).toEqual({ stopped: 2 });
  expect(skipped.filter(({ moveId }) => moveId)).toHaveLength(1);
  for (const id of ids) expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});

test.each(['cancel', 'terminate'])('ends as aborted after a %s of its workflow', async (how) => {
  const evacuation = await start([unused[0]], { autoApprove: false });
  await reach(evacuation, ({ status }) => status === 'awaiting_approval');
  await (await deployment.temporal()).workflow.getHandle(evacuation.workflowId)[how]();
  if (how === 'terminate') await deployment.ok('evacuations', 'abort');
  expect(await ended(evacuation)).toMatchObject({ status: 'aborted', counts: { moved: 0, skipped: 1 } });
});

test('starts each move once although its worker dies', async () => {
  const ids = take(5);
  const evacuation = await start(ids, { concurrency: 2 });
  await reach(evacuation, ({ counts }) => counts.moved > 0);

  await deployment.kill(worker);
  await deployment.start('worker');

  expect(await ended(evacuation)).toMatchObject({ status: 'done', counts: { moved: 5 } });
  for (const id of ids)
    expect((await deployment.get(`/v1/moves?organizationId=${id}`)).items).toHaveLength(1);
});

test('a whole cell is not done while it holds a newcomer or a tenant that was never adopted', async () => {
  const stranger = await addOrganization(deployment, { cell: 'eu-2', adopt: false });
  const evacuation = await start(undefined, {
    from: 'eu-2',
    to: 'eu-1',
    autoApprove: false,
    carryJobs: true,
  });
  const plan = await reach(evacuation, ({ status }) => status === 'awaiting_approval');
  expect(plan.remaining.unadopted.ids).toContain(stranger);
  const newcomer = await addOrganization(deployment, { cell: 'eu-2' });

  const { code, stdout } = await deployment.cli('evacuations', 'approve');

  expect(code).toBe(1);
  expect(stdout).toMatch(new RegExp(`still in the cell +1: ${newcomer}\n`));
  expect(stdout).toMatch(new RegExp(`never adopted .*${stranger}`));
});
