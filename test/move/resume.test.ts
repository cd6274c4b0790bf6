import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';
import { until } from '../support/servers';
import { PAST_THE_FENCE } from './scene';

const deployment = useDeployment({ ...forge, config: { copy: { rangeRows: 10 } } }, 'prepare');

test('a copy whose worker is killed resumes without writing its rows again', async () => {
  await deployment.ok('install');
  const [worker, , id] = await Promise.all([
    deployment.start('worker'),
    deployment.start('api'),
    addOrganization(deployment, { issues: 35 }),
  ]);
  // An uncommitted row with the last note's key holds the last range of notes.
  const [last] = await deployment.sql('eu-1', 'select max(id) as id from notes');
  const hold = await deployment.connect('eu-2');
  await hold.query(`begin; ${PAST_THE_FENCE} insert into notes values (${last!.id}, 0, '')`);
  const move = await deployment.startMove(id, { autoApprove: true });
  await until(async () => (await deployment.sql('eu-2', 'select from notes')).length === 30);

  await deployment.kill(worker);
  const versions = () =>
    deployment.sql(
      'eu-2',
      `select id, xmin::text from issues where title <> 'edited' and title <> 'issue 1'
       union all select id, xmin::text from notes`,
    );
  const copied = await versions();
  await hold.query('rollback');
  await deployment.sql('eu-1', `update issues set title = 'edited' where title = 'issue 1'`);
  await deployment.start('worker');

  expect(await deployment.ended(move)).toMatchObject({ status: 'done', rows: 107 });
  expect(await rowsOf(deployment, 'eu-2', id)).toEqual(await rowsOf(deployment, 'eu-1', id));
  expect(copied).toHaveLength(64);
  expect(await versions()).toEqual(expect.arrayContaining(copied));
});
