import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { parse, stringify } from 'yaml';
import type { Endpoint } from '../../domain/hooks';
import { type CellName, type Stack, startStack } from '../stack';
import { choosePassword, choosePort, HOST } from '../stack/directory';
import { startServer } from '../stack/server';
import {
  createSchema,
  enqueueMigrations,
  EXAMPLE,
  expectOk,
  type Seed,
  startApplication,
} from './application';
import { startHooks } from './hooks';
import { startRouter } from './router';

export const CLI = join(__dirname, '../main.js');

const CELLS: CellName[] = ['eu-1', 'eu-2'];
/** Longer than a move's pause on a slow machine, and shorter than the patience of the demo's clients. */
const HOLD_MS = '20000';

/** The example on two cells with Cellwright beside it, set up by the commands a user would type. */
export interface Deployment {
  stack: Stack;
  configFile: string;
  apiUrl: string;
  token: string;
  tokenFile: string;
  applications: Map<CellName, string>;
  routerUrl: string;
}

export interface DeploymentOptions {
  directory: string;
  /** The organizations that start out in eu-1. */
  seeds: Seed[];
  signal: AbortSignal;
}

export function announce(step: string): void {
  process.stderr.write(`${step}\n`);
}

/** Runs a command and returns its output. Its progress and errors go straight to our standard error. */
export async function cellwright(configFile: string, args: string[], signal: AbortSignal): Promise<string> {
  announce(`$ cellwright ${args.join(' ')}`);
  const child = spawn(process.execPath, [CLI, '--config', configFile, ...args], {
    stdio: ['ignore', 'pipe', 'inherit'],
    signal,
  });
  const [output] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  if (child.exitCode !== 0) {
    throw new Error(
      `cellwright ${args[0]} exited with ${child.exitCode ?? child.signalCode}.\n${output}`.trim(),
    );
  }
  return output;
}

/** Whatever was started is stopped again, in reverse order, however `work` or the start itself ends. */
export async function withDeployment<T>(
  { directory, seeds, signal }: DeploymentOptions,
  work: (deployment: Deployment) => Promise<T>,
): Promise<T> {
  const running: { stop(): Promise<void> }[] = [];
  function keep<Started extends (typeof running)[number]>(started: Started): Started {
    running.unshift(started);
    signal.throwIfAborted();
    return started;
  }

  try {
    announce('Starting Temporal, a control database and two cells');
    const stack = keep(await startStack({ directory }));

    announce('Starting the example application on both cells');
    await createSchema(stack.postgres['eu-1'], seeds);
    await createSchema(stack.postgres['eu-2'], []);
    const applications = new Map<CellName, string>();
    for (const name of CELLS) {
      const cell = { database: stack.postgres[name], redis: stack.valkey[name] };
      applications.set(name, keep(await startApplication(join(directory, `example-${name}`), cell)).url);
    }

    const repositories = CELLS.map((name) => [name, join(directory, `example-${name}`, 'repositories')]);
    const { url, secret } = keep(
      await startHooks(join(directory, 'hooks'), Object.fromEntries(repositories)),
    );

    const routerToken = choosePassword(join(directory, 'router-token'));
    const deployment = await configure(directory, stack, applications, { url, secret }, routerToken);
    await cellwright(deployment.configFile, ['install'], signal);
    announce('$ cellwright serve');
    keep(
      await startServer({
        name: 'Cellwright',
        directory: join(directory, 'service'),
        command: [process.execPath, CLI, '--config', deployment.configFile, 'serve'],
        stopSignal: 'TERM',
        probe: () => expectOk(`${deployment.apiUrl}/readyz`),
      }),
    );
    await cellwright(deployment.configFile, ['adopt', '--cell', 'eu-1'], signal);
    for (const name of CELLS) await enqueueMigrations(stack.postgres[name]);
    announce('Starting the router');
    const router = keep(
      await startRouter(
        join(directory, 'router'),
        { apiUrl: deployment.apiUrl, token: routerToken },
        { HOLD_MS },
      ),
    );
    return await work({ ...deployment, routerUrl: router.url });
  } finally {
    for (const started of running) await started.stop();
  }
}

async function configure(
  directory: string,
  stack: Stack,
  applications: Map<CellName, string>,
  git: Endpoint,
  routerToken: string,
): Promise<Omit<Deployment, 'routerUrl'>> {
  const service = join(directory, 'service');
  mkdirSync(service, { recursive: true });
  const listen = `${HOST}:${await choosePort(join(service, 'port'))}`;
  const tokenFile = join(service, 'token');
  const token = choosePassword(tokenFile);

  const cells = CELLS.map((name) => [
    name,
    {
      database: stack.postgres[name],
      address: applications.get(name),
      queues: [{ kind: 'bullmq', cellWide: ['cron'], url: stack.valkey[name] }],
    },
  ]);
  const config = {
    ...(parse(readFileSync(join(EXAMPLE, 'cellwright.yml'), 'utf8')) as object),
    control: stack.postgres.control,
    temporal: { address: stack.temporalAddress },
    api: { listen, adminToken: token, tokens: [{ name: 'router', token: routerToken, role: 'reader' }] },
    tenancy: 'tenancy.yml',
    hooks: [{ name: 'git', ...git }],
    cells: Object.fromEntries(cells),
  };
  const configFile = join(directory, 'cellwright.yml');
  writeFileSync(configFile, stringify(config), { mode: 0o600 });
  copyFileSync(join(EXAMPLE, 'tenancy.yml'), join(directory, config.tenancy));
  return { stack, configFile, apiUrl: `http://${listen}`, token, tokenFile, applications };
}
