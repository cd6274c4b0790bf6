import { join } from 'node:path';
import {
  DefaultLogger,
  NativeConnection,
  Runtime,
  Worker,
  makeTelemetryFilterString,
} from '@temporalio/worker';
import { createActivities } from '../activities';
import { HEARTBEAT_MS } from '../activities/attempt';
import { Refusal } from '../domain/errors';
import type { Launcher } from '../services/admission';
import { log } from '../services/log';
import type { Platform, Running } from '../services/platform';
import { connectionOptions } from '../services/temporal';

export async function startWorker(platform: Platform, workflows: Launcher): Promise<Running> {
  const { address, namespace, taskQueue } = platform.config.temporal;
  Runtime.install({
    // Steps log their own failures, in words that are safe to keep.
    logger: new DefaultLogger('INFO', ({ level, message, meta }) => {
      if (level === 'ERROR') log.error({ error: String(meta?.error ?? '') }, message);
      else if (meta?.line) log.info(meta.line as object, message); // From a workflow's Display.
    }),
    telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'ERROR' }), forward: {} } },
    shutdownSignals: [],
  });
  const options = connectionOptions(platform.config.temporal);
  const connection = await NativeConnection.connect(options).catch((cause: unknown) => {
    throw new Refusal('unavailable', `Cannot reach Temporal at ${address}.`, { cause });
  });
  const worker = await Worker.create({
    connection,
    namespace,
    taskQueue,
    activities: createActivities(platform, workflows),
    workflowBundle: { codePath: join(__dirname, 'workflows.bundle.js') },
    maxCachedWorkflows: 500,
    maxHeartbeatThrottleInterval: HEARTBEAT_MS,
    // How long a dead worker's workflows wait before another takes them.
    stickyQueueScheduleToStartTimeout: '1s',
    // Long enough for a pause to end. Longer steps are cancelled, and resume on another worker.
    shutdownGraceTime: '2s',
  });
  return {
    stopped: worker.run().finally(() => connection.close()),
    stop: () => worker.shutdown(),
  };
}
