import { at, create, reachState, blueprint } from '../lifecycle/scene';
import { useDeployment } from '../support/deployment';
import { addOrganization, tryWrite } from '../support/forge';
import { until } from '../support/servers';
import { closed, lifecycleIdOf } from './histories';

const deployment = useDeployment({ ...blueprint, config: { ...blueprint.config, copy: { rangeRows: 100 } } });
const handleOf = async (workflowId) => (await deployment.temporal()).workflow.getHandle(workflowId);
const awaitingApproval = async (id) => deployment.reach(await deployment.startMove(id), 'awaiting_approval');
const pendingAttempt = async (handle, step) =>
  (await handle.describe()).raw.pendingActivities.find(({ activityType }) => activityType.name === step)
    ?.attempt;
// Size reaches the same limits as a count of events does, and far sooner.
const MEGABYTE = 'x'.repeat(1_000_000);

test('history depends neither on rows nor on the rounds run while awaiting approval', async () => {
  const steps = [];
  for (const issues of [1, 500]) {
    const id = await addOrganization(deployment, { issues });
    const move = await awaitingApproval(id);
    const handle = await handleOf(move.workflowId);
    await until(() => pendingAttempt(handle, 'keepUp'));
    const { historyLength } = await handle.describe();
    for (const title of ['one', 'two', 'three']) {
      await deployment.sql('eu-1', `update issues set title = '${title}' where organization_id = ${id}`);
      const copied = `select from issues where title = '${title}' and organization_id = ${id}`;
      await until(async () => (await deployment.sql('eu-2', copied)).length);
    }
    expect((await handle.describe()).historyLength).toBe(historyLength);
    await handle.signal('abort');
    const { events } = await closed(await deployment.temporal(), move.workflowId);
    // A busy machine turns a waiting step into an ordinary activity, so those are left out.
    const names = events!.flatMap(
      (event) => event.activityTaskScheduledEventAttributes?.activityType?.name ?? [],
    );
    steps.push(names.filter((name) => !/startCapture|copyStores|foreseeBlockers/.test(name)));
  }
  expect(steps[0]).toContain('copyTables');
  expect(steps[1]).toEqual(steps[0]);
});

test('a move flooded with signals undoes itself before Temporal would terminate it', async () => {
  const id = await addOrganization(deployment);
  const move = await awaitingApproval(id);
  const handle = await handleOf(move.workflowId);
  for (let sent = 0; sent < 10; sent++) await handle.signal('wait', MEGABYTE);
  await until(
    async () =>
      (await deployment.get(`/v1/moves/${move.id}`)).error ?? (await handle.signal('wait').catch(() => {})),
  );
  expect(await deployment.ended(move)).toMatchObject({
    status: 'failed',
    error: { code: 'history_too_long' },
  });
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});

async function floodUntilRenewed(handle, signal, megabytes) {
  const { runId } = await handle.describe();
  for (let sent = 0; sent < megabytes; sent++) await handle.signal(signal, MEGABYTE);
  // A workflow may learn of its size only with its next message.
  await until(async () => {
    await handle.signal(signal);
    return (await handle.describe()).runId !== runId;
  });
  expect((await handle.describe()).searchAttributes.CellwrightCell).toContain('eu-1');
}

test('a move flooded after its flip finishes in a new run', async () => {
  const id = await addOrganization(deployment);
  await deployment.sql(
    'control',
    `alter table control.operations add constraint stuck check (released_at is null) not valid`,
  );
  const move = await deployment.reach(
    await deployment.startMove(id, { autoApprove: true }),
    ({ error }) => error,
  );
  const handle = await handleOf(move.workflowId);
  await floodUntilRenewed(handle, 'wait', 10);
  await deployment.sql('control', 'alter table control.operations drop constraint stuck');
  expect(await handle.result()).toBe('done');
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('written');
});

test('an evacuation flooded while it works goes on in a new run', async () => {
  const id = await addOrganization(deployment);
  const lock = await deployment.connect('eu-2');
  await lock.query('begin; lock reactions in exclusive mode');
  const request = { from: 'eu-1', to: 'eu-2', organizationIds: [id], autoApprove: true };
  const evacuation = await deployment.post('/v1/evacuations', request);
  await until(async () => (await deployment.get(`/v1/evacuations/${evacuation.id}`)).counts.moving);
  const handle = await handleOf(evacuation.workflowId);
  await floodUntilRenewed(handle, 'approve', 5);
  await lock.query('rollback');
  expect(await handle.result()).toBe('done');
  expect((await deployment.get(`/v1/moves?organizationId=${id}`)).items).toHaveLength(1);
});

test('a short step that keeps failing stops adding to history, and ends once repaired', async () => {
  const move = await awaitingApproval(await addOrganization(deployment));
  const handle = await handleOf(move.workflowId);
  await deployment.sql(
    'control',
    `alter table control.operations add constraint stuck check (finished_at is null) not valid`,
  );
  await handle.signal('abort');
  const attempt = await until(() => pendingAttempt(handle, 'finish'));
  const { historyLength } = await handle.describe();
  await until(async () => (await pendingAttempt(handle, 'finish')) > attempt + 1);
  expect((await handle.describe()).historyLength).toBe(historyLength);
  await deployment.sql('control', 'alter table control.operations drop constraint stuck');
  expect(await deployment.ended(move)).toMatchObject({ status: 'aborted' });
});

test('a lifecycle that grows while provisioning fails goes on in a new run', async () => {
  await deployment.sql('eu-1', `alter table organizations add constraint picky check (name <> 'refused')`);
  const { id } = await create(deployment, { id: '1000', name: 'refused', cell: 'eu-1', confirm: true });
  await until(async () => (await deployment.get(at(id))).lastError);
  await floodUntilRenewed(await handleOf(lifecycleIdOf(deployment, id)), 'created', 5);
  await deployment.sql('eu-1', 'alter table organizations drop constraint picky');
  await reachState(deployment, id, 'active');
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});
