import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { startPostgres, type PostgresServer } from '../../cli/stack/postgres';
import { postgresAccount } from '../../cli/stack/processes';
import { findPrograms } from '../../cli/stack/programs';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge, tryWrite } from '../support/forge';
import { query } from '../support/servers';
import { blockedBy } from './scene';

const deployment = useDeployment(forge, 'prepare');
const directory = mkdtempSync(join(tmpdir(), 'cellwright-replica-'));
let primary: PostgresServer;
let replica: PostgresServer;

// A cluster of its own, since a base backup of the shared one would hold every other test's databases.
beforeAll(async () => {
  primary = await startPostgres({ directory: join(directory, 'primary'), fsync: false });
  const standby = join(directory, 'standby');
  mkdirSync(standby);
  chmodSync(standby, 0o711);
  copyFileSync(join(directory, 'primary/password'), join(standby, 'password'));
  execFileSync(join(dirname((await findPrograms()).postgres), 'pg_basebackup'), [
    `--dbname=${primary.url}`,
    `--pgdata=${join(standby, 'data')}`,
    '--write-recovery-conf',
    '--checkpoint=fast',
    '--no-sync',
  ]);
  const account = postgresAccount();
  if (account) execFileSync('chown', ['-R', `${account.uid}:${account.gid}`, join(standby, 'data')]);
  replica = await startPostgres({ directory: standby, fsync: false });

  deployment.urls['eu-2'] = primary.url;
  await deployment.sql('eu-2', forge.schema);
  deployment.configure({
    cells: {
      'eu-1': { database: deployment.urls['eu-1'], queues: [] },
      'eu-2': { database: primary.url, replicas: [replica.url], queues: [] },
    },
  });
  await deployment.ok('install');
  await deployment.start('serve');
});

afterAll(async () => {
  await replica?.stop();
  await primary?.stop();
  rmSync(directory, { recursive: true });
});

test('routing flips only once a declared replica has the rows', async () => {
  const id = await addOrganization(deployment);
  await query(replica.url, 'select pg_wal_replay_pause()');

  const move = await deployment.startMove(id, { autoApprove: true });

  expect(await deployment.reach(move, blockedBy('lag'))).toMatchObject({
    status: 'switching',
    blockers: [{ detail: 'replica 1 of cell eu-2 is behind' }],
  });
  expect(await deployment.get(`/v1/organizations/${id}`)).toMatchObject({ cell: 'eu-1' });
  expect(await tryWrite(deployment, 'eu-2', id)).toBe('CW001');

  await query(replica.url, 'select pg_wal_replay_resume()');
  expect(await deployment.ended(move)).toMatchObject({ status: 'done' });
  expect(await query(replica.url, 'select from issues')).toHaveLength(5);
});
