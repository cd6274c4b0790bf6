// One cell of a small code-hosting application. The five numbered steps, here and in routes.ts, are all it
// takes to adopt the guard.
import { Queue, Worker } from 'bullmq';
import { createGuard } from 'cellwright/guard';
import express from 'express';
import { Pool } from 'pg';
import pino from 'pino';
import { z } from 'zod';
import { startBackfill } from './backfill';
import { startCron } from './cron';
import { gitRoutes } from './git';
import { graphqlRoutes } from './graphql';
import { lfsRoutes } from './lfs';
import { pageRoutes } from './pages';
import { pipelineRunner } from './pipelines';
import { registryRoutes } from './registry';
import { answerErrors, organizationRoutes } from './routes';
import { organizationOf } from './scope';
import { authorize } from './sessions';
import { signInRoutes } from './sign-in';

const env = z
  .object({
    DATABASE_URL: z.string(),
    REDIS_URL: z.string(),
    REPOSITORIES_DIR: z.string(),
    HOST: z.string().default('127.0.0.1'),
    PORT: z.coerce.number().default(3000),
  })
  .parse(process.env);

const logger = pino(process.stderr);
const logError = (error: Error): void => logger.error(error);
const pool = new Pool({ connectionString: env.DATABASE_URL }).on('error', logError);
const connection = { url: env.REDIS_URL };
const pipelines = new Queue('pipelines', { connection }).on('error', logError);

// 1. The guard reads this cell's own database, so it keeps working while the control plane is down.
const guard = createGuard({ pool, logger });

const app = express();
app.get('/healthz', (_request, response) => response.sendStatus(200));
app.use('/organizations/:organizationId', signInRoutes(pool, guard));
app.use(
  '/organizations/:organizationId',
  // Authorization comes first, so that a stranger learns nothing of a freeze.
  authorize(pool, guard),
  // These entry points declare a stance of their own, because the method does not tell what they write.
  graphqlRoutes(pool, guard),
  gitRoutes(pool, guard, env.REPOSITORIES_DIR),
  lfsRoutes(pool, guard),
  registryRoutes(guard),
  // 2. Say which organization a request is about. From here on, all but GET, HEAD and OPTIONS is a write.
  guard.requests(organizationOf),
  express.json(),
  pageRoutes(pool, guard),
  organizationRoutes(pool, pipelines),
);
// 3. A write that was already under way when the fence closed gets the same refusal.
app.use(guard.errors, answerErrors(logger));

// 4. Jobs run as their organization, finish during a drain, and are parked while it is frozen.
const worker = new Worker('pipelines', guard.processor(pipelineRunner(pool)), { connection, concurrency: 8 });
worker.on('error', logError);
const cron = startCron(guard, pool, connection, logError);
const stopBackfill = startBackfill(pool, logError);

const server = app.listen(env.PORT, env.HOST, (error) => {
  if (error) throw error;
  logger.info({ port: env.PORT }, 'Listening');
});

async function stop(): Promise<void> {
  await new Promise((closed) => server.close(closed));
  await worker.close();
  await stopBackfill();
  await cron.then((stopCron) => stopCron());
  await Promise.all([pipelines.close(), pool.end()]);
}
process.once('SIGTERM', () => void stop());
