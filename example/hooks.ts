// Moves the example's Git repositories when Cellwright's hooks say so. It sees every cell's directory.
// It never sees a push under way at the final sync: git.ts runs each in a transaction, which a freeze outwaits.
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import express from 'express';
import pino from 'pino';
import { Webhook } from 'standardwebhooks';
import { z } from 'zod';
import { idSchema } from './scope';

// Well inside Cellwright's timeout. Longer work goes on, and is answered with 202.
const ANSWER_WITHIN_MS = 5000;

const env = z
  .object({
    HOOK_SECRET: z.string(),
    /** JSON: by cell, its REPOSITORIES_DIR. */
    REPOSITORIES_DIRS: z.preprocess((text) => JSON.parse(String(text)), z.record(z.string(), z.string())),
    HOST: z.string().default('127.0.0.1'),
    PORT: z.coerce.number().default(3100),
  })
  .parse(process.env);

// In the order in which one operation can send them to one cell.
const TYPES = ['provision', 'copy', 'final_sync', 'discard', 'purge', 'erase'] as const;
const cellSchema = z.enum(Object.keys(env.REPOSITORIES_DIRS));
const callSchema = z.object({
  type: z.enum(TYPES),
  organizationId: idSchema,
  epoch: z.number(),
  cells: z.array(cellSchema),
  from: cellSchema.optional(),
});
type Call = z.infer<typeof callSchema> & { id: string };

const logger = pino(process.stderr);
const webhook = new Webhook(env.HOOK_SECRET);
const git = (...args: string[]): Promise<unknown> => promisify(execFile)('git', args);
const inCell = (cell: string, ...path: string[]): string => resolve(env.REPOSITORIES_DIRS[cell]!, ...path);
const list = async (directory: string): Promise<string[]> =>
  existsSync(directory) ? readdir(directory) : [];
const remove = (path: string): Promise<void> => rm(path, { recursive: true, force: true });

/** Makes one directory of repositories equal another. A repeat fetches only what has changed. */
async function mirror(source: string, destination: string): Promise<void> {
  const names = await list(source);
  for (const name of await list(destination))
    if (!names.includes(name)) await remove(resolve(destination, name));
  for (const name of names) {
    const repository = resolve(destination, name);
    await git('init', '--bare', '--initial-branch=main', repository);
    // Git does not flush refs or loose objects by default, and the source's copy will be purged.
    const fetch = ['-c', 'core.fsync=all', 'fetch', '--quiet', '--prune', '--no-auto-gc'];
    await git('-C', repository, ...fetch, resolve(source, name), '+refs/*:refs/*');
  }
}

/** A late copy would undo pushes made since the flip, and a late purge would take a later move's work. */
function isSpent(call: Call, last: Call): boolean {
  if (call.epoch !== last.epoch) return call.epoch < last.epoch;
  return call.id === last.id || TYPES.indexOf(call.type) < TYPES.indexOf(last.type);
}

async function apply(call: Call): Promise<void> {
  const { type, organizationId, from } = call;
  if (type === 'provision') return; // A repository is made on first use.
  for (const cell of call.cells) {
    const record = inCell(cell, '.hooks', organizationId);
    if (existsSync(record) && isSpent(call, JSON.parse(await readFile(record, 'utf8')) as Call)) continue;

    const directory = inCell(cell, organizationId);
    if (type === 'copy' || type === 'final_sync') await mirror(inCell(from!, organizationId), directory);
    else await remove(directory);

    await mkdir(dirname(record), { recursive: true });
    await writeFile(`${record}.new`, JSON.stringify(call), { flush: true });
    await rename(`${record}.new`, record);
  }
}

/** By organization, its latest call. They run one at a time, and a repeat joins the run that is under way. */
const running = new Map<string, { id: string; status: Promise<number> }>();

function run(call: Call): Promise<number> {
  const earlier = running.get(call.organizationId);
  if (earlier?.id === call.id) return earlier.status;
  const status = (async (): Promise<number> => {
    await earlier?.status;
    try {
      await apply(call);
      return 204;
    } catch (error) {
      logger.error(error);
      return 500;
    } finally {
      if (running.get(call.organizationId)?.id === call.id) running.delete(call.organizationId);
    }
  })();
  running.set(call.organizationId, { id: call.id, status });
  return status;
}

const app = express();
app.get('/healthz', (_request, response) => response.sendStatus(200));
app.post('/', express.text({ type: () => true }), async (request, response) => {
  let payload: unknown;
  try {
    payload = webhook.verify(request.body as string, request.headers as Record<string, string>);
  } catch {
    return void response.sendStatus(401);
  }
  const status = run({ ...callSchema.parse(payload), id: request.get('webhook-id')! });
  response.sendStatus(await Promise.race([status, sleep(ANSWER_WITHIN_MS, 202, { ref: false })]));
});

const server = app.listen(env.PORT, env.HOST, (error) => {
  if (error) throw error;
  logger.info({ port: env.PORT }, 'Listening');
});
process.once('SIGTERM', () => server.close());
