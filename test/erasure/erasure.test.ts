import { countOrphans, forge, tryWrite } from '../support/forge';
import { addUser } from '../support/users';
import { useScene, WEEK_MS } from '../move/scene';

// Organizations and their featured projects refer to each other.
const schema = `${forge.schema}
  alter table organizations add featured_id bigint references projects;
  create table outbox (event text);
  create function announce() returns trigger language plpgsql as $$ begin insert into outbox values (tg_op); return null; end $$;
  create trigger announce after delete on issues for each row execute function announce();`;
const scene = useScene(16, {
  schema,
  tenancy: `${forge.tenancy}  public.outbox: local\n`,
  config: { defaultOrganization: '1' },
});
const { deployment } = scene;
const softDelete = (id) => deployment.post(`/v1/organizations/${id}/soft-delete`);
const hardDelete = (id, body = {}) => deployment.api('POST', `/v1/organizations/${id}/hard-delete`, body);
const ROWS = 92;

test('the default organization is not isolated, and cannot be deleted', async () => {
  const id = scene.take();
  expect(await deployment.get(`/v1/organizations/${id}`)).toMatchObject({ isolated: false });
  expect((await deployment.api('POST', `/v1/organizations/${id}/soft-delete`)).body.detail).toMatch(
    /default/,
  );
  expect((await hardDelete(id)).status).toBe(409);
});

test('erases rows, copies, jobs and users from every cell, and leaves a receipt', async () => {
  const id = scene.take();
  const neighbours = () =>
    Promise.all([scene.rows('eu-1', scene.neighbours['eu-1']), scene.rows('eu-2', scene.neighbours['eu-2'])]);
  const before = await neighbours();
  await deployment.sql(
    'eu-1',
    `update organizations o set featured_id = (select id from projects where organization_id = o.id) where id = ${id}`,
  );
  await deployment.move(id);
  const user = await addUser(deployment, id);
  const queue = scene.queueOf('eu-2', id);
  await queue.add('send', { meta: { organizationId: id } }, { delay: WEEK_MS });
  const theirs = await queue.add('send', { meta: { organizationId: scene.neighbours['eu-2'] } });
  await softDelete(id);

  const plan = await deployment.ok('org', 'hard-delete', id, '--dry-run');
  expect(plan).toMatchObject({ plan: { rows: 2 * ROWS, jobs: 1, users: 1 }, obstacles: [], receipt: null });
  expect(await scene.rows('eu-2', id)).toHaveLength(ROWS);
  expect((await deployment.cli('org', 'hard-delete', id)).code).toBe(2);

  const { receipt } = await deployment.ok('org', 'hard-delete', id, '--yes');
  expect(receipt).toMatchObject({ ...plan.plan, organizationId: id, requestedBy: { name: 'admin' } });
  expect(receipt.tables['public.notes']).toBe(60);
  expect(await deployment.ok('org', 'receipt', id)).toEqual(receipt);
  for (const cell of ['eu-1', 'eu-2'] as const) {
    expect(await scene.rows(cell, id)).toEqual([]);
    expect(await countOrphans(deployment, cell)).toBe(0);
    expect(await deployment.sql(cell, 'select from outbox')).toEqual([]);
    await expect(
      deployment.sql(cell, `insert into organizations values (${id}, 'back')`),
    ).rejects.toMatchObject({ code: 'CW001' });
  }
  expect(await neighbours()).toEqual(before);
  expect((await queue.getJobs()).map((job) => job.id)).toEqual([theirs.id]);
  expect((await deployment.api('GET', `/v1/organizations/${id}`)).status).toBe(404);
  expect(
    (await deployment.api('GET', `/v1/topology/classify?type=username&value=${user.username}`)).status,
  ).toBe(404);
  const trail = JSON.stringify(await deployment.get(`/v1/organizations/${id}/audit-events`));
  expect(trail).toContain('hard_delete');
  expect(trail).not.toContain(user.username);
  await expect(deployment.sql('control', 'delete from control.erasure_receipts')).rejects.toThrow(
    'append-only',
  );
});

test('an organization that is active, held or being moved cannot be erased', async () => {
  const [active, held, moving] = [scene.take(), scene.take(), scene.take()];
  await deployment.ok('freeze', held, '--reason', 'legal');
  const move = await scene.awaitingApproval(moving);
  for (const id of [held, moving]) {
    expect((await deployment.api('POST', `/v1/organizations/${id}/soft-delete`)).status).toBe(409);
  }
  for (const id of [active, held, moving]) {
    expect((await hardDelete(id)).status).toBe(409);
    expect(await scene.rows('eu-1', id)).toHaveLength(ROWS);
  }
  await scene.decide(move, 'abort');
});

test("refuses while another organization's rows refer to it", async () => {
  const [id, other] = [scene.take(), scene.take()];
  await deployment.sql(
    'eu-1',
    `insert into issues (organization_id, project_id, title) select ${other}, id, 'link' from projects where organization_id = ${id}`,
  );
  await softDelete(id);
  const { code, stdout } = await deployment.cli('org', 'hard-delete', id, '--yes');
  expect([code, stdout]).toEqual([1, expect.stringContaining('public.issues (project_id)')]);
  expect(await scene.organization(id)).toMatchObject({ state: 'soft_deleted' });
  expect(await scene.rows('eu-1', id)).toHaveLength(ROWS);
});

test('refuses while it is home to someone who also belongs elsewhere', async () => {
  const [id, other] = [scene.take(), scene.take()];
  const user = await addUser(deployment, id);
  await deployment.sql(
    'control',
    `insert into control.organization_users (organization_id, user_id, role) values ($1, $2, 'member')`,
    [other, user.id],
  );
  await softDelete(id);
  expect((await hardDelete(id)).body).toMatchObject({ code: 'organization_conflict' });
});

test('refuses when one of its people joins another organization at the last moment', async () => {
  const [id, other] = [scene.take(), scene.take()];
  const user = await addUser(deployment, id);
  await softDelete(id);
  const joining = await scene.begin(
    'control',
    `insert into control.organization_users (organization_id, user_id, role) values ('${other}', ${user.id}, 'member')`,
  );

  const erasure = (await hardDelete(id)).body;
  await joining.untilBlocking();
  await joining.client.query('commit');

  expect(await deployment.ended(erasure)).toMatchObject({
    status: 'failed',
    error: { code: 'organization_conflict' },
  });
  expect(await scene.rows('eu-1', id)).toHaveLength(ROWS);
});

test('leaves alone a tenant of the same id in another cell, unless told that it is a copy', async () => {
  const id = scene.take();
  await deployment.sql('eu-2', `insert into organizations values (${id}, 'namesake')`);
  await softDelete(id);
  expect(await deployment.ended((await hardDelete(id)).body)).toMatchObject({
    status: 'failed',
    error: { code: 'preflight_failed' },
  });
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('written');

  await deployment.ok('org', 'hard-delete', id, '--yes', '--unknown-copies');
  expect(await scene.rows('eu-2', id)).toEqual([]);
});

test('waits for a write that began before the soft deletion, and erases it too', async () => {
  const id = scene.take();
  const open = await scene.openWrite(id);
  await softDelete(id);
  const erasure = (await hardDelete(id)).body;
  await deployment.reach(erasure, ({ blockers }) => blockers[0]?.id === open.pid);
  await open.client.query('commit');
  expect(await deployment.reach(erasure, 'done')).toMatchObject({ receipt: { rows: ROWS + 1 } });
});

test('rows that survive their deletion fail the recount, and a rerun finishes', async () => {
  const id = scene.take();
  await softDelete(id);
  await deployment.sql(
    'eu-1',
    'create rule keep as on delete to projects do instead nothing; alter table projects enable always rule keep',
  );

  const first = await deployment.cli('org', 'hard-delete', id, '--yes');
  expect(first.code).toBe(1);
  expect(await scene.organization(id)).toMatchObject({
    state: 'deletion_in_progress',
    lastError: expect.stringContaining('1 in public.projects'),
  });
  expect((await deployment.api('GET', `/v1/organizations/${id}/receipt`)).status).toBe(404);
  expect((await deployment.api('POST', `/v1/organizations/${id}/restore`)).status).toBe(409);

  await deployment.sql('eu-1', 'drop rule keep on projects');
  expect(await deployment.ok('org', 'hard-delete', id, '--yes')).toMatchObject({ receipt: { rows: ROWS } });
});
