import { Database } from '../db/postgres';
import type { Config } from '../domain/config';
import { Refusal } from '../domain/errors';
import { openJobStore } from '../queues/open';
import type { JobStore } from '../queues/store';

export interface Cell {
  name: string;
  db: Database;
  replicas: Database[];
  /** By kind and position, as `bullmq/0`. A carried job goes to the store of the same name. */
  stores: Map<string, JobStore>;
}

/** The API or a worker. */
export interface Running {
  /** Settles when it has stopped, and rejects if that was not asked for. */
  stopped: Promise<unknown>;
  stop(): void;
}

/** Everything that the configuration names. Nothing connects until it is used. */
export class Platform {
  readonly control: Database;
  readonly cells: Cell[];

  constructor(readonly config: Config) {
    this.control = new Database('the control database', config.control);
    this.cells = Object.entries(config.cells).map(([name, { database, replicas, queues }]) => ({
      name,
      db: new Database(`cell ${name}`, database),
      replicas: replicas.map((url, index) => new Database(`replica ${index + 1} of cell ${name}`, url)),
      stores: new Map(
        queues.map((queue) => {
          const position = queues.filter(({ kind }) => kind === queue.kind).indexOf(queue);
          return [`${queue.kind}/${position}`, openJobStore(name, queue)];
        }),
      ),
    }));
  }

  cell(name: string): Cell {
    const cell = this.cells.find((candidate) => candidate.name === name);
    if (cell) return cell;
    const known = this.cells.map((candidate) => candidate.name).join(', ');
    throw new Refusal('cell_not_found', `There is no cell ${name}. The configuration has ${known}.`);
  }

  async close(): Promise<void> {
    const open = this.cells.flatMap(({ db, replicas, stores }) => [db, ...replicas, ...stores.values()]);
    await Promise.all([this.control, ...open].map((connection) => connection.close()));
  }
}
