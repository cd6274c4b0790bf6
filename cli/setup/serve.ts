import { once } from 'node:events';
import { loadTenancy } from '../../services/config';
import { log } from '../../services/log';
import type { Platform, Running } from '../../services/platform';

/** Runs these parts of the service until a signal asks it to stop, or one of them fails. */
export async function serve(
  platform: Platform,
  parts: ((platform: Platform) => Promise<Running>)[],
): Promise<void> {
  await loadTenancy(platform.config);
  await platform.control.rows('select from control.cells');
  const running: Running[] = [];
  try {
    for (const start of parts) running.push(await start(platform));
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
  }
}
