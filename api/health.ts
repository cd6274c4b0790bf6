import { setTimeout as sleep } from 'node:timers/promises';
import type { Express } from 'express';
import { controlVintage } from '../db/control/migrate';
import { Refusal } from '../domain/errors';
import type { Platform } from '../services/platform';
import type { Workflows } from './workflows';

// Under the second that probes commonly allow, so that a silent cell cannot time one out.
const CELL_PATIENCE_MS = 700;

/** A cell's answer, or nothing if it fails or is slow. */
export function ifPrompt<T>(answer: Promise<T>): Promise<T | undefined> {
  return Promise.race([answer.catch(() => undefined), sleep(CELL_PATIENCE_MS, undefined, { ref: false })]);
}

export function addHealthRoutes(app: Express, platform: Platform, workflows: Workflows): Express {
  return app
    .get('/healthz', (_, response) => void response.json({ status: 'ok' }))
    .get('/readyz', async (_, response) => void response.json(await checkHealth(platform, workflows)));
}

/** Refuses if this replica cannot serve. What taking it out of rotation would not cure is only reported. */
async function checkHealth(
  { control, cells }: Platform,
  workflows: Workflows,
): Promise<{ status: 'ok' | 'degraded'; problems: string[] }> {
  const [vintage, hasWorker, answers] = await Promise.all([
    controlVintage(control),
    workflows.hasWorker(),
    Promise.all(cells.map(({ db }) => ifPrompt(db.rows('select')))),
  ]);
  if (vintage === 'absent' || vintage === 'older')
    throw new Refusal('unavailable', 'The control database is not migrated; run cellwright install.');

  const problems = cells
    .filter((_, index) => !answers[index])
    .map(({ name }) => `Cell ${name} does not answer.`);
  if (!hasWorker) problems.push('No worker polls the task queue.');
  if (vintage === 'newer') problems.push('The control database was migrated by a newer version.');
  return { status: problems.length > 0 ? 'degraded' : 'ok', problems };
}
