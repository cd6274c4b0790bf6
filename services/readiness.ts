import { readActive, readRunningBatches } from '../db/cell/background';
import { readLiveCi, type CiSource } from '../db/cell/ci';
import { listWriters } from '../db/cell/writers';
import { combine, readingOf, type Reading } from '../domain/blockers';
import { findTable } from '../domain/catalog';
import { Refusal } from '../domain/errors';
import type { JobWatch } from '../queues/store';
import { readSchema } from './checks';
import { describeFailure } from './failure';
import type { Cell, Platform } from './platform';

/** What cannot be read is a blocker, never a clean reading. */
function orUnreadable(what: string, reading: Promise<Reading>): Promise<Reading> {
  return reading.catch((error: unknown) =>
    readingOf([{ kind: 'unreadable', queue: what, detail: describeFailure(error).message }]),
  );
}

/** Reads what an organization still has going in one cell. Later readings cost far less than the first. */
export class Readiness {
  /** By store. */
  readonly watches: Map<string, JobWatch>;
  #ciSources?: CiSource[];

  constructor(
    private readonly platform: Platform,
    readonly cell: Cell,
    readonly organizationId: string,
  ) {
    this.watches = new Map([...cell.stores].map(([name, store]) => [name, store.watch(organizationId)]));
  }

  async jobs(): Promise<Reading> {
    return combine(
      await Promise.all([...this.watches].map(([name, watch]) => orUnreadable(name, watch.read()))),
    );
  }

  /** What any hold waits for. */
  async work(): Promise<Reading> {
    return combine(await Promise.all([this.jobs(), orUnreadable('ci', this.#liveCi())]));
  }

  /** What a move to one of these cells waits for. */
  async cutover(destinations: Cell[]): Promise<Reading> {
    const { db } = this.cell;
    const layout = this.platform.config.cutover.backgroundMigrations;
    const background = layout ? [readActive(db, layout), readRunningBatches(db, layout)] : [];
    return combine(
      await Promise.all([
        this.work(),
        ...background.map((reading) => orUnreadable('backgroundMigrations', reading)),
        orUnreadable('schemaMigrations', this.#schemaMigrations(destinations)),
      ]),
    );
  }

  transactions(): Promise<Reading> {
    const writers = listWriters(this.cell.db, this.organizationId, 'own');
    return orUnreadable(
      'transactions',
      writers.then((open) => readingOf(open.map(({ blocker }) => blocker))),
    );
  }

  async ciSources(): Promise<CiSource[]> {
    const { ci } = this.platform.config.cutover;
    if (this.#ciSources || ci.length === 0) return this.#ciSources ?? [];
    const { tables } = await readSchema(this.platform, this.cell);
    return (this.#ciSources = ci.map((described) => {
      const table = findTable(tables, described.table);
      if (table) return { table, ci: described };
      throw new Refusal(
        'invalid_configuration',
        `cutover.ci: ${described.table} is not a tenant table of the map.`,
      );
    }));
  }

  async #liveCi(): Promise<Reading> {
    const sources = await this.ciSources();
    return combine(
      await Promise.all(sources.map((source) => readLiveCi(this.cell.db, source, this.organizationId))),
    );
  }

  /** One is unfinished if the application says so, or if only one end of the move has it. */
  async #schemaMigrations(destinations: Cell[]): Promise<Reading> {
    const { applied, unfinished } = this.platform.config.cutover.schemaMigrations;
    const names = async ({ db }: Cell, query: string | undefined): Promise<string[]> =>
      query ? (await db.rows(query)).map((row) => String(Object.values(row)[0])) : [];
    const cells = await Promise.all(
      [this.cell, ...destinations].map(async (cell) => ({
        name: cell.name,
        done: new Set(await names(cell, applied)),
        begun: await names(cell, unfinished),
      })),
    );
    const all = [...new Set(cells.flatMap(({ done }) => [...done]))];
    return readingOf(
      cells.flatMap(({ name, done, begun }) =>
        [...new Set([...begun, ...all.filter((version) => !done.has(version))])].map((id) => ({
          kind: 'schemaMigration',
          id,
          detail: `not finished in cell ${name}`,
        })),
      ),
    );
  }
}
