import { setTimeout as sleep } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq';
import { Pool } from 'pg';
import { CELLS, useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { servers, until } from '../support/servers';

const deployment = useDeployment(forge);
const bullmq = (cell) => ({ connection: { url: servers.valkey[cell] }, prefix: deployment.prefix });

test('evacuates 100 organizations under load, and loses no acknowledged write or job', async () => {
  const ids: string[] = [];
  while (ids.length < 100) ids.push(await addOrganization(deployment, { issues: 3, adopt: false }));
  await deployment.ok('adopt', '--cell', 'eu-1');
  const pool = (name) => new Pool({ connectionString: deployment.urls[name], max: 2 });
  const control = pool('control');
  const cells = { 'eu-1': pool('eu-1'), 'eu-2': pool('eu-2') };
  const queues = Object.fromEntries(CELLS.map((cell) => [cell, new Queue('work', bullmq(cell))]));
  const write = (cell, id, name) =>
    cells[cell].query('insert into projects (organization_id, name) values ($1, $2)', [id, name]);
  const workers = CELLS.map(
    (cell) =>
      new Worker('work', ({ name, data }) => write(cell, data.meta.organizationId, name), bullmq(cell)),
  );

  const ledger: string[] = [];
  let writing = true;
  async function writer(tag) {
    for (let n = 0; ; n++, await sleep(25)) {
      if (!writing) return;
      // Half of the traffic goes to those being moved, where a write could be lost.
      const { rows } = await control.query(
        `select organization_id as id, cell from control.routes r order by $1 and not exists (
           select from control.operations where organization_id = r.organization_id and finished_at is null), random() limit 1`,
        [n % 2 === 0],
      );
      const [{ id, cell }] = rows;
      try {
        await write(cell, id, `${tag}-write-${n}`);
      } catch (error) {
        if (error.code === 'CW001') continue;
        throw error;
      }
      ledger.push(`${id} ${tag}-write-${n}`);
      if (n % 3 !== 0) continue;
      // A job that the fence refuses is retried, and so has to be carried.
      await queues[cell]!.add(
        `${tag}-job-${n}`,
        { meta: { organizationId: id } },
        { attempts: 1000, backoff: 200 },
      );
      ledger.push(`${id} ${tag}-job-${n}`);
    }
  }
  const writers = Promise.all(['a', 'b'].map(writer));

  try {
    const summary = await deployment
      .ok('evacuate', 'eu-1', '--to', 'eu-2', '--auto-approve', '--carry-jobs', '--concurrency', '16')
      .finally(() => (writing = false));
    await writers;

    expect(summary).toMatchObject({
      status: 'done',
      counts: { moved: 100, failed: 0, skipped: 0 },
      remaining: { organizations: { count: 0 }, unadopted: { count: 0 }, sourceCopies: 100 },
    });
    const stored = async () =>
      (
        await cells['eu-2'].query(
          `select organization_id || ' ' || name as entry from projects where name <> 'first'`,
        )
      ).rows.map(({ entry }) => entry as string);
    await until(async () => (await stored()).length >= ledger.length, 'the last jobs');
    expect((await stored()).sort()).toEqual(ledger.sort());
    expect(ledger.length).toBeGreaterThan(100);

    const { rows } = await control.query(`select max((select count(*) from control.operations b
      where b.created_at <= a.created_at and b.finished_at > a.created_at + interval '100 ms'))::int as most from control.operations a`);
    expect(rows[0].most).toBeLessThanOrEqual(16);
    const history = await (await deployment.temporal()).workflow.getHandle(summary.workflowId).fetchHistory();
    expect(history.events!.length).toBeLessThan(50);
  } finally {
    await Promise.all([...workers, ...Object.values(queues)].map((it) => it.close()));
    await Promise.all([control, ...Object.values(cells)].map((it) => it.end()));
  }
}, 240_000);
