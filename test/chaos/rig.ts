import type { ChildProcess } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startPostgres } from '../../cli/stack/postgres';
import { startTemporal } from '../../cli/stack/temporal';
import { startValkey } from '../../cli/stack/valkey';
import { gitlab } from '../cutover/gitlab';
import { CELLS, Deployment } from '../support/deployment';
import { startProxy } from '../support/proxy';
import { Application } from './application';

export const DATABASES = ['control', ...CELLS] as const;
export type Listener = (point: string, worker: ChildProcess) => unknown;

/** Servers of its own to restart, a proxy before each database, an API, and workers that report every step. */
export async function startRig(mutation = 'none') {
  const directory = mkdtempSync(join(tmpdir(), 'cellwright-chaos-'));
  const inside = (name) => ({ directory: join(directory, name), fsync: false });
  const [temporal, control, one, two, valkeyOne, valkeyTwo] = await Promise.all([
    startTemporal(inside('temporal')),
    startPostgres(inside('control')),
    startPostgres(inside('eu-1')),
    startPostgres(inside('eu-2')),
    startValkey(inside('valkey-1')),
    startValkey(inside('valkey-2')),
  ]);
  const servers = {
    temporal,
    control,
    'eu-1': one,
    'eu-2': two,
    'valkey-1': valkeyOne,
    'valkey-2': valkeyTwo,
  };
  const deployment = new Deployment({
    temporalAddress: temporal.address,
    temporalUiUrl: temporal.uiUrl,
    postgres: { control: control.url, 'eu-1': one.url, 'eu-2': two.url },
    valkey: { 'eu-1': valkeyOne.url, 'eu-2': valkeyTwo.url },
  });
  const proxyFor = ({ url }) => startProxy(Number(new URL(url).port));
  const proxies = {
    control: await proxyFor(control),
    'eu-1': await proxyFor(one),
    'eu-2': await proxyFor(two),
  };
  const proxied = (name: (typeof DATABASES)[number]) =>
    Object.assign(new URL(deployment.urls[name]), { host: proxies[name].address }).href;

  await deployment.prepare({
    ...gitlab,
    config: { cutover: gitlab.config.cutover, copy: { rangeRows: 25, streams: 2 }, keepSource: '300ms' },
    cell: (name) => ({ database: proxied(name) }),
  });
  deployment.configure({ control: proxied('control') });
  await deployment.ok('install');
  for (const cell of CELLS) {
    await deployment.sql(
      cell,
      `insert into batched_background_migrations (job_class_name, status) values ('Backfill', 1)`,
    );
  }

  /** By organization. The worker waits at each point until its listener has returned. */
  const listeners = new Map<string, Listener>();
  const workers = new Set<ChildProcess>();
  async function addWorker() {
    const worker = await deployment.start(
      'worker',
      [`--title=${mutation}`, '--require', join(__dirname, 'probe.js')],
      (child) =>
        child.on('message', ({ id, point, organizationId }) => {
          void Promise.resolve(listeners.get(organizationId)?.(point, child)).then(() =>
            child.send(id, () => {}),
          );
        }),
    );
    workers.add(worker.on('exit', () => workers.delete(worker)));
  }
  let [api] = await Promise.all([deployment.start('api'), addWorker()]);
  const application = new Application(deployment);

  return {
    deployment,
    application,
    servers,
    proxies,
    listeners,
    workers,
    addWorker,
    async killApi() {
      await deployment.kill(api);
      api = await deployment.start('api');
    },
    async close() {
      await application.close();
      await deployment.close();
      Object.values(proxies).forEach((proxy) => proxy.close());
      await Promise.all(Object.values(servers).map((server) => server.stop()));
      rmSync(directory, { recursive: true });
    },
  };
}

export type Rig = Awaited<ReturnType<typeof startRig>>;
