import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { expectOk } from '../cli/demo/application';
import { CLI } from '../cli/demo/deployment';
import { choosePort, HOST } from '../cli/stack/directory';
import { startServer } from '../cli/stack/server';
import { type Extras, tenancy } from './data';
import { CELLS, type Cells, type Lab } from './lab';

export const run = promisify(execFile);

export interface Blueprint {
  extras?: Extras;
  queue?: 'bullmq' | 'sidekiq';
  addresses?: Cells;
  temporalAddress?: string;
}

/** Cellwright as an operator meets it: a configuration with no tuning, the command line and the API. */
export interface Product {
  apiUrl: string;
  token: string;
  controlUrl: string;
  cli<Answer>(...args: string[]): Promise<Answer>;
  serve(): Promise<void>;
  /** The service's highest resident memory so far, as Linux reports it. */
  peakMegabytes(): number;
}

export async function configure(lab: Lab, cells: Cells, blueprint: Blueprint = {}): Promise<Product> {
  const { extras = {}, queue = 'bullmq', addresses, temporalAddress = lab.temporalAddress } = blueprint;
  const directory = lab.directory();
  const listen = `${HOST}:${await choosePort(join(directory, 'port'))}`;
  const token = randomUUID();
  const config = {
    control: await lab.database('control'),
    // An earlier case's workflows are still waiting on its own queue.
    temporal: { address: temporalAddress, taskQueue: randomUUID() },
    api: { listen, adminToken: token },
    tenancy: 'tenancy.yml',
    cells: Object.fromEntries(
      CELLS.map((cell) => [
        cell,
        {
          database: cells[cell],
          address: addresses?.[cell],
          queues: [{ kind: queue, url: lab.valkey[cell] }],
        },
      ]),
    ),
  };
  const configFile = join(directory, 'cellwright.yml');
  writeFileSync(configFile, stringify(config), { mode: 0o600 });
  writeFileSync(join(directory, config.tenancy), stringify(tenancy(extras)));
  const read = (path: string): string => readFileSync(path, 'utf8');

  return {
    apiUrl: `http://${listen}`,
    token,
    controlUrl: config.control,
    async cli<Answer>(...args: string[]): Promise<Answer> {
      const { stdout } = await run(process.execPath, [CLI, '--config', configFile, '--json', ...args], {
        maxBuffer: Infinity,
      }).catch((error: Error & { code: number; stdout: string; stderr: string }) => {
        throw Object.assign(
          new Error(`cellwright ${args[0]} exited with ${error.code}:\n${error.stdout}${error.stderr}`),
          { exitCode: error.code },
        );
      });
      return JSON.parse(stdout) as Answer;
    },
    async serve() {
      await lab.keep(
        startServer({
          name: 'Cellwright',
          directory,
          command: [process.execPath, CLI, '--config', configFile, 'serve'],
          stopSignal: 'TERM',
          probe: () => expectOk(`http://${listen}/readyz`),
        }),
      );
    },
    peakMegabytes() {
      const status = read(`/proc/${read(join(directory, 'server.pid'))}/status`);
      return (Number(/VmHWM:\s+(\d+)/.exec(status)![1]) * 1024) / 1e6;
    },
  };
}

export async function launch(lab: Lab, cells: Cells, blueprint?: Blueprint): Promise<Product> {
  const product = await configure(lab, cells, blueprint);
  await product.cli('install');
  await Promise.all([product.cli('adopt', '--cell', 'eu-1'), product.serve()]);
  return product;
}
