import { once } from 'node:events';
import { createHealthApp } from '../../api/app';
import { listen, startApi } from '../../api/server';
import { Workflows } from '../../api/workflows';
import { loadTenancy } from '../../services/config';
import { log } from '../../services/log';
import type { Platform, Running } from '../../services/platform';

/** Runs the service, or one half of it, until a signal asks it to stop or a part fails. */
export async function serve(platform: Platform, role: 'serve' | 'api' | 'worker'): Promise<void> {
  await loadTenancy(platform.config);
  await platform.control.rows('select from control.cells');
  const { temporal, worker } = platform.config;
  const workflows = new Workflows(temporal);
  const running: Running[] = [];
  try {
    // The worker goes first, so that a port which answers means that it has started.
    if (role !== 'api')
      running.push(await (await import('../../worker/worker.js')).startWorker(platform, workflows));
    if (role !== 'worker') running.push(await startApi(platform, workflows));
    else if (worker.listen)
      running.push(await listen(createHealthApp(platform, workflows), worker.listen, 'worker.listen'));
    log.info('running');
    await Promise.race([
      once(process, 'SIGINT'),
      once(process, 'SIGTERM'),
      ...running.map((part) => part.stopped),
    ]);
  } finally {
    await Promise.allSettled(
      running.map(async (part) => {
        part.stop();
        await part.stopped;
      }),
    );
    await workflows.close();
  }
}
