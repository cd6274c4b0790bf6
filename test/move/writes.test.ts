import { countOrphans } from '../support/forge';
import { until } from '../support/servers';
import { blockedBy, PAST_THE_FENCE, useScene } from './scene';

const scene = useScene(7, { config: { copy: { rangeRows: 10 } } });
const { deployment } = scene;

test.concurrent('loses no acknowledged insert, update, delete, key change, cascade or swap', async () => {
  const id = scene.take();
  const mine = `organization_id = ${id}`;
  await deployment.sql(
    'eu-1',
    `insert into projects (organization_id, name, slug) values (${id}, 'a', 'left'), (${id}, 'b', 'right')`,
  );
  const issue = (n: number) => `(select id from issues where ${mine} order by id offset ${n % 20} limit 1)`;
  const add = (n: number) => `
    with i as (insert into issues (organization_id, project_id, title)
        select ${id}, min(id), 'added ${n}' from projects where ${mine} returning id),
      n as (insert into notes (issue_id, body) select id, 'new' from i returning id)
    insert into reactions select id, 'same' from n, generate_series(1, 2);`;
  const reshapes = [
    (n) => `update issues set title = 'edited ${n}' where id = ${issue(n)}`,
    (n) => `${add(n)} delete from issues where id = ${issue(n)}`,
    (n) => `set constraints all deferred;
      with old as (select ${issue(n)} as id, nextval('issues_id_seq') as next),
        children as (update notes set issue_id = next from old where issue_id = old.id)
      update issues set id = next from old where issues.id = old.id`,
    (n) => `update notes set issue_id = ${issue(n + 1)} where issue_id = ${issue(n)}`,
    (n) => `update reactions set emoji = '${n}'
      where note_id in (select id from notes where issue_id = ${issue(n)})`,
    () => `update projects set slug = slug || '!' where ${mine} and slug is not null;
      update projects set slug = case slug when 'left!' then 'right' when 'right!' then 'left' end
      where ${mine} and slug is not null`,
  ];

  // Its id sorts after every other, so the writers leave this issue and its note for the copy to stop at.
  await deployment.sql(
    'eu-1',
    `insert into issues select 9e18, ${id}, min(id), 'last' from projects where ${mine};
     insert into notes values (9e18, 9e18, 'last')`,
  );
  const hold = await scene.holdCopy(id);

  const acknowledged = [0, 0];
  const writeUntilRefused = async (writer: number, statement: (n: number) => string) => {
    const client = await deployment.connect('eu-1');
    try {
      for (;;) {
        await client.query(`${statement(acknowledged[writer]!)}; select pg_sleep(0.005)`);
        acknowledged[writer]!++;
      }
    } catch (error) {
      return error.code;
    }
  };
  const refusals = Promise.all([
    writeUntilRefused(0, (n) => `insert into projects (organization_id, name) values (${id}, 'count ${n}')`),
    writeUntilRefused(1, (n) => reshapes[n % reshapes.length]!(Math.floor(n / reshapes.length))),
  ]);
  const twoMoreTurns = () => {
    const goal = acknowledged[1]! + 2 * reshapes.length;
    return until(() => acknowledged[1]! > goal);
  };

  const move = await deployment.startMove(id);
  await hold.untilBlocking();
  await twoMoreTurns();
  await hold.release();
  await deployment.reach(move, 'awaiting_approval');
  await twoMoreTurns();
  await scene.decide(move, 'approve');

  await scene.expectMoved(move);
  expect(await refusals).toEqual(['CW001', 'CW001']);
  const counted = (await scene.rows('eu-2', id)).filter((row) => row.includes('count '));
  expect(counted).toHaveLength(acknowledged[0]!);
  expect(await countOrphans(deployment, 'eu-2')).toBe(0);
});

test.concurrent('waits for a write that began before the move, and copies it', async () => {
  const id = scene.take();
  const write = await scene.openWrite(id);
  const move = await deployment.startMove(id, { autoApprove: true });
  expect(await deployment.reach(move, blockedBy('transaction'))).toMatchObject({ status: 'preflight' });
  await write.client.query('commit');

  await scene.expectMoved(move);
  expect(await scene.rows('eu-2', id)).toContainEqual(expect.stringContaining('held open'));
});

test.concurrent('carries a write whose transaction is open across the freeze', async () => {
  const id = scene.take();
  const move = await scene.awaitingApproval(id);
  const write = await scene.openWrite(id);
  await scene.decide(move, 'approve');
  await deployment.reach(move, (it) => it.status === 'draining' && blockedBy('transaction')(it));
  await write.client.query('commit');

  await scene.expectMoved(move);
  expect(await scene.rows('eu-2', id)).toContainEqual(expect.stringContaining('held open'));
});

test.concurrent('refuses a write from a snapshot that is older than the move', async () => {
  const id = scene.take();
  const { client, release } = await scene.begin(
    'eu-1',
    'set transaction isolation level repeatable read; select from plans',
  );
  await scene.expectMoved(await deployment.move(id));

  const write = client.query(`update issues set title = 'late' where organization_id = ${id}`);
  await expect(write).rejects.toMatchObject({ code: 'CW001' });
  await release();
});

test('leaves no orphan when a row changes parent and then goes in a cascade', async () => {
  const id = scene.take();
  const move = await scene.awaitingApproval(id);
  const issue = (n) => `(select id from issues where organization_id = ${id} and title = 'issue ${n}')`;
  await deployment.sql(
    'eu-1',
    `update notes set issue_id = ${issue(2)} where issue_id = ${issue(1)};
     delete from issues where id = ${issue(2)}`,
  );
  await scene.decide(move, 'approve');

  await scene.expectMoved(move);
  expect(await countOrphans(deployment, 'eu-2')).toBe(0);
});

async function expectStoppedByCorruption(move, rows: string[]) {
  expect(await deployment.ended(move)).toMatchObject({
    status: 'failed',
    error: { code: 'verification_failed', message: expect.stringContaining('public.issues') },
  });
  await scene.expectUnmoved(move.organizationId, rows);
}

const corrupt = (id: string) =>
  deployment.sql(
    'eu-2',
    `${PAST_THE_FENCE} update issues set title = 'issue 0' where organization_id = ${id} and title = 'issue 7'`,
  );

test('does not flip to a copy that was corrupted while it was made', async () => {
  const id = scene.take();
  const rows = await scene.rows('eu-1', id);
  const hold = await scene.holdCopy(id);
  const move = await deployment.startMove(id, { autoApprove: true });
  await hold.untilBlocking();
  await corrupt(id);
  await hold.release();

  await expectStoppedByCorruption(move, rows);
});

test('does not flip to a copy that was corrupted while awaiting approval', async () => {
  const id = scene.take();
  const rows = await scene.rows('eu-1', id);
  const move = await scene.awaitingApproval(id);
  await corrupt(id);
  await scene.decide(move, 'approve');

  await expectStoppedByCorruption(move, rows);
});
