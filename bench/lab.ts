import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { announce } from '../cli/demo/deployment';
import type { CellName } from '../cli/stack';
import { type PostgresServer, startPostgres } from '../cli/stack/postgres';
import { startTemporal } from '../cli/stack/temporal';
import { startValkey } from '../cli/stack/valkey';
import { build, type Data, sql } from './data';

export const CELLS = ['eu-1', 'eu-2'] as const;
export type Cells = Record<CellName, string>;
type Cluster = CellName | 'control';

export interface Settings {
  directory: string;
  scale: number;
  runs: number;
}

/** The servers that all cases share, and the data sets, each built once. */
export class Lab {
  postgres!: Record<Cluster, PostgresServer>;
  valkey!: Cells;
  temporalAddress!: string;
  private readonly cleanups: (() => Promise<unknown>)[] = [];
  private readonly templates = new Set<string>();
  private serial = 0;

  constructor(readonly settings: Settings) {}

  /** Not `startStack`, because logical replication has to restart a cluster. */
  async start(): Promise<void> {
    const postgres = (): Promise<PostgresServer> => this.keep(startPostgres({ directory: this.directory() }));
    const valkey = async (): Promise<string> =>
      (await this.keep(startValkey({ directory: this.directory() }))).url;
    const [control, one, two, redis1, redis2, address] = await Promise.all([
      postgres(),
      postgres(),
      postgres(),
      valkey(),
      valkey(),
      this.startTemporal(),
    ]);
    this.postgres = { control, 'eu-1': one, 'eu-2': two };
    this.valkey = { 'eu-1': redis1, 'eu-2': redis2 };
    this.temporalAddress = address;
  }

  async startTemporal(untuned = false): Promise<string> {
    return (await this.keep(startTemporal({ directory: this.directory(), untuned }))).address;
  }

  /** Undoes, in reverse order, whatever `work` started or created. */
  async scope<T>(work: () => Promise<T>): Promise<T> {
    const depth = this.cleanups.length;
    try {
      return await work();
    } finally {
      while (this.cleanups.length > depth) await this.cleanups.pop()!();
    }
  }

  defer(cleanup: () => Promise<unknown>): void {
    this.cleanups.push(cleanup);
  }

  async keep<Started extends { stop(): Promise<void> }>(starting: Promise<Started>): Promise<Started> {
    const started = await starting;
    this.defer(() => started.stop());
    return started;
  }

  directory(): string {
    const directory = join(this.settings.directory, String(++this.serial));
    mkdirSync(directory);
    return directory;
  }

  scaled(size: number): number {
    return Math.ceil(size * this.settings.scale);
  }

  /** A mover of so many million rows, beside a neighbour of at most one million. */
  data(millions: number): Data {
    return {
      projects: this.scaled(1000 * millions),
      neighbourProjects: this.scaled(1000 * Math.min(millions, 1)),
    };
  }

  async database(cluster: Cluster, template = 'template0'): Promise<string> {
    const { url } = this.postgres[cluster];
    const name = `bench_${++this.serial}`;
    await sql(url, `create database ${name} template ${template} strategy file_copy`);
    this.defer(() => sql(url, `drop database ${name} with (force)`));
    return new URL(`/${name}`, url).href;
  }

  async copyOf(cell: CellName, data: Data): Promise<string> {
    const { url } = this.postgres[cell];
    const template = `template_${CELLS.indexOf(cell)}_${data.projects}_${data.neighbourProjects}`;
    if (!this.templates.has(template)) {
      if (data.projects > 0) announce(`Building a tenant of ${data.projects * 1001} rows`);
      await sql(url, `create database ${template}`);
      await build(new URL(`/${template}`, url).href, data);
      this.templates.add(template);
    }
    return this.database(cell, template);
  }

  /** The data in eu-1, empty tables in eu-2, and no jobs in either. */
  async cells(data: Data): Promise<Cells> {
    for (const cell of CELLS) await this.redis(cell).flushall();
    return { 'eu-1': await this.copyOf('eu-1', data), 'eu-2': await this.copyOf('eu-2', this.data(0)) };
  }

  redis(cell: CellName): Redis {
    const redis = new Redis(this.valkey[cell]);
    this.defer(() => redis.quit());
    return redis;
  }
}
