import fc from 'fast-check';
import { useDeployment } from '../support/deployment';
import { tryWrite } from '../support/forge';
import { until } from '../support/servers';
import { at, blueprint, create, createActive, eventsOf, reachState, send } from './scene';

const deployment = useDeployment({
  ...blueprint,
  schema: `${blueprint.schema}; alter table organizations add check (name <> 'unprovisionable')`,
  config: { ...blueprint.config, defaultOrganization: '1', restoreWithin: '1h' },
});
beforeAll(() => createActive(deployment, { id: '1' }));

const COMMANDS = ['confirm', 'soft-delete', 'restore', 'freeze', 'thaw', 'hard-delete'];
/** Where each accepted command comes to rest. A repeated freeze or hard-delete joins the first. */
const MODEL = {
  unconfirmed: { confirm: 'active' },
  confirmed: {},
  active: { 'soft-delete': 'soft_deleted', freeze: 'read_only' },
  read_only_initialization: { freeze: 'read_only', thaw: 'active' },
  read_only: { freeze: 'read_only', thaw: 'active' },
  soft_deleted: { restore: 'active', 'hard-delete': 'erased' },
  deletion_in_progress: { 'hard-delete': 'erased' },
  erased: {},
};

async function snapshot(id: string) {
  const [row] = await deployment.sql(
    'control',
    `select to_jsonb(o) - 'revision' #- '{state_metadata,last_error}' as saved from control.organizations o where id = $1`,
    [id],
  );
  return { row, events: await eventsOf(deployment, id) };
}

async function expectRefusals(id: string, state: string) {
  await reachState(deployment, id, state);
  const before = await snapshot(id);
  for (const command of COMMANDS.filter((name) => !MODEL[state][name])) {
    expect([command, (await send(deployment, id, command)).status]).toEqual([command, 409]);
    expect(await snapshot(id)).toEqual(before);
  }
  expect((await deployment.get(at(id))).lastError).not.toBeNull();
}

async function openTransaction(statement: string) {
  const client = await deployment.connect('eu-1');
  await client.query(`begin; ${statement}`);
  return () => client.query('rollback');
}

test('in every state, a command that does not apply changes nothing but the last error', async () => {
  const { id } = await create(deployment, { cell: 'eu-1', name: 'unprovisionable' });
  await expectRefusals(id, 'unconfirmed');
  await deployment.post(at(id, 'confirm'));
  await expectRefusals(id, 'confirmed');
  await deployment.api('PATCH', at(id), { name: 'fine' });
  await expectRefusals(id, 'active');

  const endWrite = await openTransaction(`update organizations set plan = 'team' where id = ${id}`);
  const freeze = (await send(deployment, id, 'freeze')).body;
  await until(async () => (await snapshot(id)).row!.saved.closing);
  await expectRefusals(id, 'read_only_initialization');
  await endWrite();
  await deployment.ended(freeze);
  await expectRefusals(id, 'read_only');
  await deployment.post(at(id, 'thaw'));

  await deployment.post(at(id, 'soft-delete'));
  await expectRefusals(id, 'soft_deleted');
  const unlock = await openTransaction(`select from organizations where id = ${id} for update`);
  const erasure = await deployment.post(at(id, 'hard-delete'));
  await expectRefusals(id, 'deletion_in_progress');
  await unlock();
  await deployment.reach(erasure, 'done');

  expect(await eventsOf(deployment, id)).toContain('hard_delete');
  expect((await deployment.api('POST', '/v1/organizations', { path: 'again', id })).status).toBe(409);
  expect(Number((await create(deployment)).id)).toBeGreaterThan(Number(id));
});

test('random commands keep to the model', async () => {
  const commands = fc.array(fc.constantFrom(...COMMANDS, 'soft-delete', 'thaw'), {
    minLength: 10,
    maxLength: 16,
  });
  const seen = new Set<string>();
  const property = fc.asyncProperty(fc.boolean(), commands, async (confirm, sequence) => {
    const id = confirm ? await createActive(deployment) : (await create(deployment, { cell: 'eu-1' })).id;
    let state = confirm ? 'active' : 'unconfirmed';
    for (const command of sequence) {
      const { status, body } = await send(deployment, id, command);
      const next = MODEL[state][command];
      expect(status < 300 ? 'accepted' : status).toBe(next ? 'accepted' : state === 'erased' ? 404 : 409);
      if (next && body.kind) await deployment.ended(body);
      if (next && command === 'confirm') await reachState(deployment, id, next);
      state = next ?? state;
      seen.add(state);
      const shown = await deployment.api('GET', at(id));
      expect(shown.status === 404 ? 'erased' : shown.body.state).toBe(state);
      if (state === 'erased') return;
      const write = deployment.sql(
        'eu-1',
        `insert into organizations values ($1, 'x') on conflict (id) do update set name = 'x'`,
        [id],
      );
      expect(
        await write.then(
          () => 'written',
          ({ code }) => code,
        ),
      ).toBe(state === 'active' ? 'written' : 'CW001');
    }
  });
  await fc.assert(property, { seed: 3, numRuns: 15, endOnFailure: true });
  expect(seen.size).toBe(5);
});

test('of racing calls, one wins', async () => {
  const id = await createActive(deployment);
  for (const command of ['soft-delete', 'restore']) {
    const answers = await Promise.all([1, 2, 3].map(() => send(deployment, id, command)));
    expect(answers.map(({ status }) => status).sort((a, b) => a - b)).toEqual([200, 409, 409]);
  }
  expect((await eventsOf(deployment, id)).slice(3)).toEqual(['soft_delete', 'restore']);
});

test('contents block deletion unless waived, and restoring ends the waiver', async () => {
  const id = await createActive(deployment);
  await tryWrite(deployment, 'eu-1', id);
  expect((await send(deployment, id, 'soft-delete')).body.detail).toContain('public.projects');
  expect((await deployment.ok('org', 'soft-delete', id, '--with-contents')).state).toBe('soft_deleted');
  expect(await eventsOf(deployment, id)).toContain('waive_contents');
  expect(await deployment.ok('org', 'restore', id)).toMatchObject({ state: 'active', softDeletedAt: null });
  expect((await send(deployment, id, 'soft-delete')).status).toBe(409);
});

test('neither the default organization nor one being moved can be deleted', async () => {
  expect((await send(deployment, '1', 'soft-delete')).body.detail).toContain('default organization');
  const id = await createActive(deployment);
  await deployment.ended(await deployment.post(at(id, 'isolate')));
  const move = await deployment.startMove(id);
  expect((await send(deployment, id, 'soft-delete')).body.code).toBe('operation_in_progress');
  await deployment.post(`/v1/moves/${move.id}/abort`);
  await until(async () => (await send(deployment, id, 'soft-delete')).status === 200);
});

test('restoring is refused after the deadline', async () => {
  const id = await createActive(deployment);
  await deployment.post(at(id, 'soft-delete'));
  await deployment.sql(
    'control',
    `update control.organizations set soft_deleted_at = now() - interval '2h' where id = $1`,
    [id],
  );
  expect((await send(deployment, id, 'restore')).body.detail).toContain('restoreWithin');
});

test('metadata with an unknown key is refused by name, and the state stays', async () => {
  const id = await createActive(deployment);
  const edit = `update control.organizations set state_metadata = state_metadata || '{"odd": 1}' where id = $1`;
  await deployment.sql('control', edit, [id]);
  const { status, body } = await send(deployment, id, 'soft-delete');
  expect([status, body.detail]).toEqual([409, expect.stringMatching(/state_metadata.*"odd"/)]);
  expect(await deployment.get(at(id))).toMatchObject({ state: 'active', lastError: body.detail });
});
