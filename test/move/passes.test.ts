import { once } from 'node:events';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';
import { until } from '../support/servers';
import { PAST_THE_FENCE } from './scene';

const deployment = useDeployment({ ...forge, config: { copy: { rangeRows: 10, streams: 1 } } }, 'prepare');

test('an empty table that gains a row between passes is not copied before its parent', async () => {
  await deployment.ok('install');
  const [worker, , id] = await Promise.all([
    deployment.start('worker', ['--require', require.resolve('./clock.js')]),
    deployment.start('api'),
    addOrganization(deployment, { issues: 35 }),
  ]);
  await deployment.sql('eu-1', 'delete from reactions');
  // An uncommitted row with the first note's key holds the first range of notes until the pass is out of time.
  const [first] = await deployment.sql('eu-1', 'select min(id) as id from notes');
  const hold = await deployment.connect('eu-2');
  await hold.query(`begin; ${PAST_THE_FENCE} insert into notes values (${first!.id}, 0, '')`);
  const move = await deployment.startMove(id, { autoApprove: true });
  const held = `select from pg_stat_activity where datname = current_database() and wait_event = 'transactionid'`;
  await until(async () => (await deployment.sql('eu-2', held)).length);

  await deployment.sql('eu-1', `insert into reactions select max(id), 'late' from notes`);
  worker.send(60_000);
  await once(worker, 'message');
  await hold.query('rollback');

  expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });
  expect(await rowsOf(deployment, 'eu-2', id)).toEqual(await rowsOf(deployment, 'eu-1', id));
});
