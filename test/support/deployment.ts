import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client as TemporalClient, Connection } from '@temporalio/client';
import getPort from 'get-port';
import { Client } from 'pg';
import { stringify } from 'yaml';
import { createDatabase, query, servers as sharedServers, until } from './servers';
import { jwt } from './users';

const MAIN = join(__dirname, '../../dist/cli/main.js');
export const CELLS = ['eu-1', 'eu-2'] as const;
export type CellName = (typeof CELLS)[number];

export function fixture(name: string) {
  return readFileSync(join(__dirname, '../fixtures', name), 'utf8');
}

export interface Blueprint {
  /** Run in both cells. */
  schema: string;
  /** The map's YAML. */
  tenancy: string;
  /** Laid over the top level of the configuration. */
  config?: object;
  /** Laid over each cell's configuration. */
  cell?: (name: CellName, deployment: Deployment) => object;
}

/** Cellwright as a user runs it: its own databases and task queue, the built command line, real processes. */
export class Deployment {
  readonly directory = mkdtempSync(join(tmpdir(), 'cellwright-test-'));
  readonly configFile = join(this.directory, 'cellwright.yml');
  readonly token = randomUUID();
  /** Of the BullMQ keys; also the task queue. */
  readonly prefix = `test-${randomUUID()}`;
  readonly urls = { control: '', 'eu-1': '', 'eu-2': '' };
  config: Record<string, unknown> = {};
  port = 0;
  #processes: ChildProcess[] = [];
  #closers: (() => Promise<unknown>)[] = [];

  /** A test that restarts servers brings its own. */
  constructor(readonly servers = sharedServers) {}

  /** Makes the databases and files. Nothing is installed or started yet. */
  async prepare({ schema, tenancy, config, cell }: Blueprint) {
    for (const name of ['control', ...CELLS] as const)
      this.urls[name] = await createDatabase(name, this.servers);
    await Promise.all(CELLS.map((name) => this.sql(name, schema)));
    this.port = await getPort({ host: '127.0.0.1' });
    const cellConfig = (name: CellName) => ({
      database: this.urls[name],
      queues: [{ kind: 'bullmq', url: this.servers.valkey[name], prefix: this.prefix }],
      ...cell?.(name, this),
    });
    writeFileSync(join(this.directory, 'tenancy.yml'), tenancy);
    this.configure({
      control: this.urls.control,
      temporal: { address: this.servers.temporalAddress, taskQueue: this.prefix },
      api: { listen: `127.0.0.1:${this.port}`, adminToken: this.token, jwt },
      tenancy: 'tenancy.yml',
      cells: Object.fromEntries(CELLS.map((name) => [name, cellConfig(name)])),
      ...config,
    });
  }

  configure(changes: object) {
    this.config = { ...this.config, ...changes };
    writeFileSync(this.configFile, stringify(this.config));
  }

  /** Prepares, installs and serves. */
  async launch(blueprint: Blueprint) {
    await this.prepare(blueprint);
    await this.ok('install');
    await this.start('serve');
  }

  async start(part: 'serve' | 'api' | 'worker', nodeOptions: string[] = [], onSpawn?: (child) => unknown) {
    for (let attempt = 1; ; attempt++) {
      const logged = existsSync(join(this.directory, 'log')) ? this.log.length : 0;
      try {
        return await this.#spawn(part, nodeOptions, onSpawn);
      } catch (error) {
        // Anybody may take the port while the API is not listening on it.
        if (attempt === 5 || !this.log.slice(logged).includes(`:${this.port} (EADDRINUSE)`)) throw error;
        this.port = await getPort({ host: '127.0.0.1' });
        this.configure({ api: { ...(this.config.api as object), listen: `127.0.0.1:${this.port}` } });
      }
    }
  }

  async #spawn(part: string, nodeOptions: string[], onSpawn?: (child) => unknown) {
    const log = openSync(join(this.directory, 'log'), 'a');
    const child = spawn(process.execPath, [...nodeOptions, MAIN, '--config', this.configFile, part], {
      stdio: ['ignore', log, log, ...(nodeOptions.length > 0 ? ['ipc' as const] : [])],
    });
    this.#processes.push(child);
    onSpawn?.(child);
    await until(() => {
      if (child.exitCode !== null) throw new Error(`${part} exited:\n${this.log}`);
      return this.log
        .split('\n')
        .some((line) => line.includes(`"pid":${child.pid},`) && line.includes('"running"'));
    }, `${part} to start`);
    return child;
  }

  async kill(child: ChildProcess, signal: NodeJS.Signals = 'SIGKILL') {
    if (child.exitCode !== null || child.signalCode !== null) return;
    child.kill(signal);
    await once(child, 'exit');
  }

  get log() {
    return readFileSync(join(this.directory, 'log'), 'utf8');
  }

  cli(...args: string[]) {
    return new Promise<{ code: number; stdout: string; stderr: string }>((resolve) => {
      execFile(process.execPath, [MAIN, '--config', this.configFile, ...args], (error, stdout, stderr) =>
        resolve({ code: error ? Number(error.code) : 0, stdout, stderr }),
      );
    });
  }

  /** Runs a command that must succeed, and returns its JSON. */
  async ok(...args: string[]) {
    const { code, stdout, stderr } = await this.cli('--json', ...args);
    if (code !== 0) throw new Error(`cellwright ${args.join(' ')} exited ${code}:\n${stdout}${stderr}`);
    return JSON.parse(stdout);
  }

  async api(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const response = await fetch(`http://127.0.0.1:${this.port}${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, 'content-type': 'application/json', ...headers },
      body: typeof body === 'string' || body === undefined ? body : JSON.stringify(body),
    });
    const text = await response.text();
    return { status: response.status, headers: response.headers, body: text ? JSON.parse(text) : undefined };
  }

  async get(path: string) {
    return (await this.api('GET', path)).body;
  }

  /** A POST that must be accepted. */
  async post(path: string, body?: object) {
    const response = await this.api('POST', path, body);
    if (response.status >= 300)
      throw new Error(`POST ${path} got ${response.status}: ${response.body.detail}`);
    return response.body;
  }

  startMove(organizationId: string, options: object = {}) {
    return this.post('/v1/moves', { organizationId, to: 'eu-2', ...options });
  }

  /** Moves without waiting for approval, and returns the move once it has ended, however it did. */
  async move(organizationId: string, options: object = {}) {
    return this.ended(await this.startMove(organizationId, { autoApprove: true, ...options }));
  }

  /** Waits until an operation has a status, or passes a test. Fails at once if it ends instead. */
  reach({ id }: { id: string }, wanted: string | ((operation) => unknown)) {
    return until(async () => {
      const operation = await this.get(`/v1/operations/${id}`);
      if (typeof wanted === 'string' ? operation.status === wanted : wanted(operation)) return operation;
      if (operation.finishedAt) throw new Error(`It ended first: ${JSON.stringify(operation)}`);
      return false;
    }, `operation ${id} to reach ${wanted.toString()}`);
  }

  ended(operation: { id: string }) {
    return this.reach(operation, ({ finishedAt }) => finishedAt);
  }

  sql(database: CellName | 'control', text: string, params?: unknown[]) {
    return query(this.urls[database], text, params);
  }

  /** A connection for a test to hold a transaction open on. It is closed with the deployment. */
  async connect(database: CellName | 'control') {
    const client = new Client(this.urls[database]);
    await client.on('error', () => {}).connect();
    this.#closers.push(() => client.end());
    return client;
  }

  async temporal() {
    const connection = await Connection.connect({ address: this.servers.temporalAddress });
    this.#closers.push(() => connection.close());
    return new TemporalClient({ connection });
  }

  async close() {
    await Promise.all([
      ...this.#processes.map((child) => this.kill(child)),
      ...this.#closers.map((close) => close()),
    ]);
    rmSync(this.directory, { recursive: true });
  }
}

/** A deployment that lives as long as the test file, or the `describe` that calls this. */
export function useDeployment(blueprint: Blueprint, stage: 'prepare' | 'launch' = 'launch') {
  const deployment = new Deployment();
  beforeAll(() => deployment[stage](blueprint));
  afterAll(() => deployment.close());
  return deployment;
}
