// Ways in which a copy made with triggers off, or beside a migration, could go wrong unseen.
import { forge, tryWrite } from '../support/forge';
import { PAST_THE_FENCE, useScene } from '../move/scene';
import { until } from '../support/servers';

const scene = useScene(5, {
  schema: `${forge.schema}
    create table badges (id bigserial primary key, organization_id bigint not null, code text unique deferrable, score bigint);`,
  tenancy: `${forge.tenancy}  public.badges: { key: organization_id }\n`,
  config: { copy: { rangeRows: 10 } },
});
const { deployment } = scene;

test('a deferrable constraint, which PostgreSQL skips for us, is checked on every change', async () => {
  const id = scene.take();
  const move = await scene.awaitingApproval(id);
  await deployment.sql(
    'eu-2',
    `insert into badges (organization_id, code) values (${scene.neighbours['eu-2']}, 'gold')`,
  );
  await deployment.sql('eu-1', `insert into badges (organization_id, code) values (${id}, 'gold')`);
  expect(await deployment.ended(move)).toMatchObject({
    status: 'failed',
    error: { message: expect.stringContaining('badges_code_key') },
  });
  expect(await deployment.sql('eu-2', 'select from badges')).toHaveLength(1);
});

test('the checksum tells 5 from -5', async () => {
  const id = scene.take();
  await deployment.sql('eu-1', `insert into badges (organization_id, score) values (${id}, 5)`);
  const move = await scene.awaitingApproval(id);
  await deployment.sql(
    'eu-2',
    `${PAST_THE_FENCE} update badges set score = -5 where organization_id = ${id}`,
  );
  await scene.decide(move, 'approve');
  expect(await deployment.ended(move)).toMatchObject({ error: { code: 'verification_failed' } });
});

test('triggers that were off for a moment stop the move', async () => {
  const id = scene.take();
  const move = await scene.awaitingApproval(id);
  await deployment.sql(
    'eu-1',
    'alter table badges disable trigger cellwright_fence; alter table badges enable trigger cellwright_fence',
  );
  await scene.decide(move, 'approve');
  expect(await deployment.ended(move)).toMatchObject({ error: { code: 'schema_changed' } });
  expect(await tryWrite(deployment, 'eu-1', id)).toBe('written');
});

test("the application's ALWAYS trigger is refused in preflight", async () => {
  await deployment.sql(
    'eu-2',
    `create trigger quiet before update on badges for each row execute function suppress_redundant_updates_trigger();
     alter table badges enable always trigger quiet`,
  );
  expect((await deployment.move(scene.take())).error.message).toContain('public.badges has a trigger, quiet');
  await deployment.sql('eu-2', 'drop trigger quiet on badges');
});

test('a copy gives way to a migration that queues behind it, and then resumes', async () => {
  const id = scene.take();
  const held = await scene.holdCopy(id);
  const move = await deployment.startMove(id, { autoApprove: true });
  await held.untilBlocking();

  // The stalled range holds its lock on the destination's notes, beside the test's own.
  const migration = await deployment.connect('eu-2');
  const ours = `select pid from pg_stat_activity where application_name = 'cellwright ${move.id}' and wait_event_type = 'Lock'`;
  const [stalled] = await deployment.sql('eu-2', ours);
  const locking = migration.query('begin; lock notes; commit');
  await until(
    async () =>
      (await deployment.sql('eu-2', `select from pg_stat_activity where pid = ${stalled!.pid}`)).length === 0,
  );
  await held.release();
  await locking;
  await scene.expectMoved(move);
});
