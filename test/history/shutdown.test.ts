import { PAST_THE_FENCE } from '../move/scene';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge, rowsOf } from '../support/forge';
import { until } from '../support/servers';

const deployment = useDeployment(forge, 'prepare');

test('a worker sent SIGTERM in mid-copy exits 0, and another finishes the move', async () => {
  await deployment.ok('install');
  const [worker, , id] = await Promise.all([
    deployment.start('worker'),
    deployment.start('api'),
    addOrganization(deployment),
  ]);
  const hold = await deployment.connect('eu-2');
  const [last] = await deployment.sql('eu-1', 'select max(id) as id from notes');
  await hold.query(`begin; ${PAST_THE_FENCE} insert into notes values (${last!.id}, 0, '')`);
  const move = await deployment.startMove(id, { autoApprove: true });
  const blocked = 'select from pg_locks where not granted and pg_backend_pid() = any (pg_blocking_pids(pid))';
  await until(async () => (await hold.query(blocked)).rowCount);

  await deployment.kill(worker, 'SIGTERM');
  expect(worker.exitCode).toBe(0);
  await hold.query('rollback');
  await deployment.start('worker');
  expect(await deployment.ended(move)).toMatchObject({ status: 'done', error: null });
  expect(await rowsOf(deployment, 'eu-2', id)).toEqual(await rowsOf(deployment, 'eu-1', id));
});
