import { blockedBy, useScene, WEEK_MS } from './scene';

const scene = useScene(18, { config: { copy: { rangeRows: 10 } } });
const { deployment } = scene;

async function takeWithRows() {
  const id = scene.take();
  return { id, rows: await scene.rows('eu-1', id) };
}

/** Each starts a move and holds it in the phase of its name. */
const phases = {
  async preflight(id) {
    const hold = await scene.openWrite(id);
    return { hold, move: await deployment.reach(await deployment.startMove(id), blockedBy('transaction')) };
  },
  async copying(id) {
    const hold = await scene.holdCopy(id);
    const move = await deployment.startMove(id);
    await hold.untilBlocking();
    await deployment.sql('eu-1', `update issues set title = title where organization_id = ${id}`);
    return { hold, move };
  },
  awaiting_approval: async (id) => ({ move: await scene.awaitingApproval(id) }),
  async draining(id) {
    await scene.enqueue(id);
    return { move: await deployment.startMove(id, { autoApprove: true }) };
  },
  async escalated(id) {
    await scene.enqueue(id, { delay: WEEK_MS });
    return { move: await deployment.startMove(id) };
  },
  async switching(id) {
    const hold = await scene.begin('eu-1', `insert into cellwright.gates values ('${id}', 'sealed')`);
    const move = await deployment.startMove(id, { autoApprove: true });
    await hold.untilBlocking();
    return { hold, move };
  },
};

test.each(Object.keys(phases))('an abort in %s leaves everything as it was', async (phase) => {
  const { id, rows } = await takeWithRows();
  const { move, hold } = await phases[phase](id);
  await deployment.reach(move, phase);

  const abort = scene.decide(move, 'abort');
  await deployment.reach(move, ({ error }) => error?.code === 'operation_ended');
  if (phase === 'switching') await hold.release(); // It stalls every fence of the cell, the undo's too.
  await abort;

  expect(await deployment.ended(move)).toMatchObject({ status: 'aborted', sourceCopy: null });
  await hold?.release();
  await scene.expectUnmoved(id, rows);
});

test('an abort cleans up after a terminated workflow, and the next move succeeds', async () => {
  const { id, rows } = await takeWithRows();
  const job = await scene.enqueue(id);
  const move = await deployment.reach(await deployment.startMove(id, { autoApprove: true }), 'draining');
  await (await deployment.temporal()).workflow.getHandle(move.workflowId).terminate();

  expect(await deployment.ok('moves', 'abort', move.id)).toMatchObject({ status: 'aborted' });
  await scene.expectUnmoved(id, rows);
  await job.remove();
  await scene.expectMoved(await deployment.move(id));
});

test('--max-pause gives the writes back when the pause runs long', async () => {
  const { id, rows } = await takeWithRows();
  const job = await scene.enqueue(id);

  const args = ['move', id, '--to', 'eu-2', '--auto-approve', '--max-pause', '300ms'];
  const { code, stdout } = await deployment.cli('--json', ...args);

  expect(code).toBe(1);
  expect(JSON.parse(stdout)).toMatchObject({ status: 'aborted', error: { code: 'max_pause_exceeded' } });
  await scene.expectUnmoved(id, rows);
  expect(await job.getState()).toBe('waiting');
});

test('a hold placed during a move aborts it, and stays', async () => {
  const { id, rows } = await takeWithRows();
  const move = await scene.awaitingApproval(id);

  await deployment.ended(await deployment.post(`/v1/organizations/${id}/freeze`, { reason: 'incident' }));

  expect(await deployment.ended(move)).toMatchObject({
    status: 'aborted',
    error: { message: expect.stringContaining('incident') },
  });
  expect(await scene.organization(id)).toMatchObject({ state: 'read_only', holds: ['incident'] });
  await deployment.post(`/v1/organizations/${id}/thaw`, {});
  await scene.expectUnmoved(id, rows);
});

test('a dry run counts the rows, names the blockers and changes nothing', async () => {
  const { id, rows } = await takeWithRows();
  const job = await scene.enqueue(id, { delay: WEEK_MS });

  expect(await deployment.move(id, { dryRun: true, autoApprove: false })).toMatchObject({
    status: 'done',
    rows: rows.length,
    blockers: [{ kind: 'scheduled', id: job.id }],
    pauseMs: null,
    sourceCopy: null,
  });
  await scene.expectUnmoved(id, rows);
  expect(await job.getState()).toBe('delayed');
});

describe('preflight refuses', () => {
  const stranger = (id) => `insert into organizations values (${id}000, 'stranger');`;

  test.each([
    {
      name: 'a missing column',
      there: () => 'alter table projects rename slug to handle',
      repair: 'alter table projects rename handle to slug',
      says: /projects.*slug/,
    },
    {
      name: 'an id that is taken',
      here: (id) => `insert into projects values (-1, ${id}, 'mine')`,
      there: (id) => `${stranger(id)} insert into projects values (-1, ${id}000, 'theirs')`,
      says: /projects_pkey/,
    },
    {
      name: 'a unique value that is taken',
      here: (id) => `update projects set slug = 'taken' where organization_id = ${id}`,
      there: (id) =>
        `${stranger(id)} insert into projects (organization_id, name, slug) values (${id}000, '', 'taken')`,
      says: /projects_slug_key/,
    },
    {
      name: 'a reference that crosses organizations',
      here: (id) => `${stranger(id)} insert into projects values (-2, ${id}000, 'theirs');
        update issues set project_id = -2 where organization_id = ${id}`,
      says: /issues \(project_id\) refers to another organization/,
    },
    {
      name: 'a missing reference row',
      here: (id) =>
        `insert into plans values ('gold'); update organizations set plan = 'gold' where id = ${id}`,
      says: /plans that the destination lacks/,
    },
    {
      name: 'rows that the destination already has under that id',
      there: (id) => `insert into organizations values (${id}, 'namesake')`,
      says: /organizations already has rows/,
    },
  ])('$name', async ({ here, there, repair, says }) => {
    const id = scene.take();
    if (here) await deployment.sql('eu-1', here(id));
    if (there) await deployment.sql('eu-2', there(id));
    const before = [await scene.rows('eu-1', id), await scene.rows('eu-2', id)] as const;

    const move = await deployment.move(id);
    if (repair) await deployment.sql('eu-2', repair);

    expect(move).toMatchObject({
      status: 'failed',
      error: { code: 'preflight_failed', message: expect.stringMatching(says) },
    });
    await scene.expectUnmoved(id, ...before);
  });
});

test.each(['eu-1', 'eu-2'] as const)('a migration in %s stops a move before the flip', async (cell) => {
  const { id, rows } = await takeWithRows();
  const move = await scene.awaitingApproval(id);
  await deployment.sql(cell, 'alter table issues add column weight int');
  await scene.decide(move, 'approve');

  const ended = await deployment.ended(move);
  await deployment.sql(cell, 'alter table issues drop column weight');

  expect(ended).toMatchObject({
    status: 'failed',
    error: { code: 'schema_changed', message: expect.stringContaining(cell) },
  });
  await scene.expectUnmoved(id, rows);
});
