import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Queue } from 'bullmq';
import { Pool } from 'pg';
import { startCron } from '../../example/cron';
import { createGuard } from '../../guard';
import { useDeployment } from '../support/deployment';
import { servers, until } from '../support/servers';

const example = (name) => readFileSync(join(__dirname, '../../example', name), 'utf8');
const deployment = useDeployment({ schema: example('schema.sql'), tenancy: example('tenancy.yml') });

/** Runs one of the example's cron jobs in a cell, now. */
async function run(cell, name) {
  const pool = new Pool({ connectionString: deployment.urls[cell] });
  const connection = { url: `${servers.valkey[cell]}/11` };
  const stop = await startCron(createGuard({ pool, logger: { warn() {} } }), pool, connection, () => {});
  const queue = new Queue('cron', { connection });
  const job = await queue.add(name, {});
  await until(async () => (await job.isCompleted()) || job.isFailed());
  const { failedReason } = (await queue.getJob(job.id!))!;
  await stop();
  await queue.obliterate({ force: true });
  await Promise.all([queue.close(), pool.end()]);
  expect(failedReason).toBeUndefined();
}

const owners = async (cell, from) =>
  (await deployment.sql(cell, `select distinct organization_id from ${from} order by 1`)).map(
    (row) => row.organization_id,
  );

beforeAll(async () => {
  for (const name of ['Active', 'Frozen', 'Moved'])
    await deployment.sql('eu-1', example('seed.sql'), [name, 4]);
  await deployment.ok('adopt', '--cell', 'eu-1');
  // Each has the statistics of a project that is gone.
  await deployment.sql(
    'eu-1',
    `insert into projects (organization_id, name) select id, 'gone' from organizations;
     insert into project_statistics select id, organization_id, 0 from projects where name = 'gone';
     delete from projects where name = 'gone'`,
  );
  await deployment.ok('freeze', '2', '--reason', 'legal');
  await deployment.move('3');
});

test('issues are counted only where an organization is active', async () => {
  for (const cell of ['eu-1', 'eu-2']) await run(cell, 'count-issues');
  expect(await owners('eu-1', 'project_statistics where issue_count > 0')).toEqual(['1']);
  expect(await owners('eu-2', 'project_statistics where issue_count > 0')).toEqual(['3']);
});

test('cleanup leaves a frozen organization and a moved copy alone, and resumes in the new cell', async () => {
  const orphans = 'project_statistics where issue_count = 0';
  const pending = 'loose_foreign_keys_deleted_records where status = 1';
  await run('eu-1', 'clean-loose-keys');
  expect(await owners('eu-1', orphans)).toEqual(['2', '3']);
  expect(await owners('eu-1', pending)).toEqual(['2', '3']);

  await run('eu-2', 'clean-loose-keys');
  expect(await owners('eu-2', orphans)).toEqual([]);
  expect(await owners('eu-2', pending)).toEqual([]);
  expect(await owners('eu-2', 'loose_foreign_keys_deleted_records')).toEqual(['3']);
});
