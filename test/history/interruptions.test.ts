import { setTimeout as sleep } from 'node:timers/promises';
import { at, blueprint, create, eventsOf, reachState } from '../lifecycle/scene';
import { blockedBy, PAST_THE_FENCE, useScene } from '../move/scene';
import { forge, tryWrite } from '../support/forge';
import { until } from '../support/servers';
import { lifecycleIdOf } from './histories';

// Whoever holds advisory lock 1 in a cell holds up the writing of a busy issue there.
const schema = `${forge.schema}
  create function admitted(title text) returns boolean language plpgsql as
    $$ begin if title = 'busy' then perform pg_advisory_xact_lock_shared(1); end if; return true; end $$;
  alter table issues add check (public.admitted(title));`;
const scene = useScene(9, { schema, config: { ...blueprint.config, drain: { escalateAfter: '1s' } } });
const { deployment } = scene;
const handleOf = async (workflowId) => (await deployment.temporal()).workflow.getHandle(workflowId);

/** Terminates a workflow, and returns the command that the API then advises. */
async function terminate(workflowId, where) {
  await (await handleOf(workflowId)).terminate();
  const advice = async () =>
    /terminated.* Run cellwright (.*)\.$/.exec((await deployment.get(where)).error?.message);
  return (await until(advice))[1]!.split(' ');
}

test('writes that outrun catch-up are reported as lag, and freeze nothing until they ease', async () => {
  const id = scene.take();
  const move = await scene.awaitingApproval(id);
  const write = () =>
    deployment.sql(
      'eu-1',
      `insert into issues (organization_id, project_id, title)
       select ${id}, id, 'busy' from projects, generate_series(1, 1100) where organization_id = ${id}`,
    );
  let [brake, spare] = [await deployment.connect('eu-2'), await deployment.connect('eu-2')];
  const waiting = `select from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid))`;
  await brake.query('select pg_advisory_lock(1)');
  await write();
  await scene.decide(move, 'approve');
  // Each round is slow, and ends with more to do than a pause could take.
  const escalated = await until(async () => {
    if ((await brake.query(waiting)).rowCount) {
      // The spare queues behind this round, so that the next cannot slip through.
      const taken = spare.query('select pg_advisory_lock(1)');
      await Promise.all([write(), sleep(250)]);
      await until(async () => (await brake.query(`${waiting} and mode = 'ExclusiveLock'`)).rowCount);
      await Promise.all([brake.query('select pg_advisory_unlock(1)'), taken]);
      [brake, spare] = [spare, brake];
    }
    const now = await deployment.get(`/v1/moves/${move.id}`);
    return now.status === 'escalated' && now;
  });
  expect(blockedBy('lag')(escalated)).toBe(true);
  expect(await eventsOf(deployment, id)).not.toContain('start_read_only');
  await brake.query('select pg_advisory_unlock(1)');
  await scene.expectMoved(move);
});

test('cancelling a frozen move from Temporal undoes it like an abort', async () => {
  const id = scene.take();
  const rows = await scene.rows('eu-1', id);
  await scene.enqueue(id);
  const move = await deployment.startMove(id, { autoApprove: true });
  await reachState(deployment, id, 'read_only_initialization');
  await (await handleOf(move.workflowId)).cancel();
  expect(await deployment.ended(move)).toMatchObject({ status: 'aborted' });
  await scene.expectUnmoved(id, rows);
});

describe('after a terminate, the advised command', () => {
  test('lifts an unfinished freeze, which no follower waits for', async () => {
    const id = scene.take();
    await scene.enqueue(id);
    const freeze = await deployment.reach(
      await deployment.post(at(id, 'freeze'), { reason: 'billing' }),
      'escalated',
    );
    const command = await terminate(freeze.workflowId, `/v1/operations/${freeze.id}`);
    const follower = await deployment.cli('freeze', id, '--reason', 'billing');
    expect(follower).toMatchObject({ code: 1, stderr: expect.stringContaining(command.join(' ')) });
    await deployment.ok(...command);
    expect(await scene.organization(id)).toMatchObject({ state: 'active', holds: [] });
    expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
  });

  test('finishes a move that had flipped, and says so', async () => {
    const id = scene.take();
    await deployment.sql(
      'control',
      `create function not_yet() returns trigger language plpgsql as $$ begin raise serialization_failure; end $$;
       create trigger not_yet before update of finished_at on control.operations
         for each row when (new.organization_id = '${id}') execute function not_yet()`,
    );
    const move = await deployment.startMove(id, { autoApprove: true });
    await until(async () => (await scene.organization(id)).cell === 'eu-2');
    expect((await deployment.api('POST', `/v1/moves/${move.id}/abort`)).body.detail).toContain('too late');
    const command = deployment.cli(...(await terminate(move.workflowId, `/v1/moves/${move.id}`)));
    await until(async () => (await (await handleOf(move.workflowId)).describe()).status.name === 'RUNNING');
    await deployment.sql('control', 'drop function not_yet cascade');
    expect(await command).toMatchObject({ code: 0, stderr: expect.stringContaining('has been finished') });
    await scene.expectMoved(move);
    expect(await tryWrite(deployment, 'eu-2', id)).toBe('written');
  });

  test('finishes an erasure', async () => {
    const id = scene.take();
    await deployment.post(at(id, 'soft-delete'));
    const hold = await scene.begin(
      'eu-1',
      `${PAST_THE_FENCE} select from issues where organization_id = ${id} for update`,
    );
    const erasure = await deployment.reach(await deployment.post(at(id, 'hard-delete')), 'erasing');
    const command = await terminate(erasure.workflowId, `/v1/operations/${erasure.id}`);
    await hold.release();
    expect(await deployment.ok(...command, '--yes')).toMatchObject({ status: 'done' });
    expect(await scene.rows('eu-1', id)).toEqual([]);
  });

  test('carries late jobs and purges a source copy', async () => {
    const id = scene.take();
    const move = await deployment.move(id);
    await (await handleOf(move.workflowId)).result();
    const command = await terminate(`retire-${move.id}`, `/v1/moves/${move.id}`);
    await scene.enqueue(id);
    await deployment.ok(...command);
    expect(await scene.rows('eu-1', id)).toEqual([]);
    expect(await scene.queueOf('eu-2', id).getWaitingCount()).toBe(1);
  });

  test('ends an evacuation', async () => {
    const request = { from: 'eu-1', to: 'eu-2', organizationIds: [scene.take()] };
    const { id } = await deployment.post('/v1/evacuations', request);
    const command = await terminate(`evacuation-${id}`, `/v1/evacuations/${id}`);
    expect(await deployment.ok(...command)).toMatchObject({ status: 'aborted' });
  });
});

test('confirming again resumes provisioning that was terminated', async () => {
  await deployment.sql('eu-1', `alter table organizations add constraint picky check (name <> 'refused')`);
  const { id } = await create(deployment, { id: '1000', name: 'refused', cell: 'eu-1', confirm: true });
  await until(async () => (await deployment.get(at(id))).lastError);
  await (await handleOf(lifecycleIdOf(deployment, id))).terminate();
  await deployment.sql('eu-1', 'alter table organizations drop constraint picky');
  await deployment.cli('org', 'confirm', id);
  await reachState(deployment, id, 'active');
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});
