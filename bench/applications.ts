import { ok } from 'node:assert';
import { join } from 'node:path';
import { Queue } from 'bullmq';
import { expectOk } from '../cli/demo/application';
import type { CellName } from '../cli/stack';
import { choosePort, HOST } from '../cli/stack/directory';
import { startServer } from '../cli/stack/server';
import { NEIGHBOUR } from './data';
import type { Cells, Lab } from './lab';

const DELAYED_JOBS = 10_000;
const DAY_MS = 86_400_000;

export interface Flavour {
  guarded: boolean;
  /** In place of BullMQ. */
  sidekiq?: 'middleware' | 'plain';
}

export function openQueue(lab: Lab, cell: CellName): Queue {
  const queue = new Queue('notes', { connection: { url: lab.valkey[cell] } });
  lab.defer(() => queue.close());
  return queue;
}

async function delayNeighbourJobs(lab: Lab, cell: CellName, { sidekiq }: Flavour): Promise<void> {
  const turns = Array.from({ length: lab.scaled(DELAYED_JOBS) }, (_, turn) => turn);
  if (sidekiq) {
    const job = { class: 'MarkWorker', queue: 'default', args: [0], 'meta.organization_id': NEIGHBOUR };
    const due = (Date.now() + DAY_MS) / 1000;
    await lab
      .redis(cell)
      .zadd(
        'schedule',
        ...turns.flatMap((turn) => [due + turn, JSON.stringify({ ...job, jid: `j${turn}` })]),
      );
  } else {
    const job = { name: 'mark', data: { meta: { organizationId: NEIGHBOUR } } };
    await openQueue(lab, cell).addBulk(
      turns.map((turn) => ({ ...job, opts: { delay: DAY_MS + turn * 1000 } })),
    );
  }
}

/** Starts one cell's application and workers, and returns its address. */
export async function startApplication(
  lab: Lab,
  cells: Cells,
  cell: CellName,
  flavour: Flavour,
): Promise<string> {
  const { guarded, sidekiq } = flavour;
  const directory = lab.directory();
  const port = await choosePort(join(directory, 'port'));
  const url = `http://${HOST}:${port}`;
  const env = { DATABASE_URL: cells[cell], REDIS_URL: lab.valkey[cell] };
  await lab.keep(
    startServer({
      name: 'The application',
      directory,
      command: [process.execPath, join(__dirname, 'application.js')],
      env: {
        ...env,
        PORT: String(port),
        QUEUE: sidekiq ? 'sidekiq' : 'bullmq',
        GUARDED: guarded ? 'true' : '',
      },
      stopSignal: 'TERM',
      probe: () => expectOk(`${url}/healthz`),
    }),
  );
  if (sidekiq) {
    const redis = lab.redis(cell);
    const program = 'require "sidekiq/cli"; Sidekiq::CLI.instance.tap(&:parse).run';
    await lab.keep(
      startServer({
        name: 'Sidekiq',
        directory: lab.directory(),
        command: ['ruby', '-e', program, '--', '-r', join(__dirname, '../../bench/worker.rb'), '-c', '8'],
        env: { ...env, MIDDLEWARE: String(sidekiq === 'middleware') },
        stopSignal: 'TERM',
        probe: async () => ok(await redis.scard('processes')),
      }),
    );
  }
  return url;
}

/** Both cells' applications, each with a backlog of the neighbour's delayed jobs. */
export async function startApplications(lab: Lab, cells: Cells, flavour: Flavour): Promise<Cells> {
  async function start(cell: CellName): Promise<string> {
    const [url] = await Promise.all([
      startApplication(lab, cells, cell, flavour),
      delayNeighbourJobs(lab, cell, flavour),
    ]);
    return url;
  }
  const [one, two] = await Promise.all([start('eu-1'), start('eu-2')]);
  return { 'eu-1': one, 'eu-2': two };
}
