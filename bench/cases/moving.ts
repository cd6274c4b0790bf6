import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { count } from '../../cli/output';
import { type Replicated, replications, runbook } from '../alternatives';
import { chart } from '../chart';
import { NEIGHBOUR } from '../data';
import type { Lab } from '../lab';
import { median, quantile, repeat } from '../measure';
import { MARGIN_MS, type Measured, measureMoves, quietMove, type Series } from '../moves';
import { against, duration, type Row, under, within } from '../report';

const CHART = join(__dirname, '../../../docs/pause.svg');
const MEMORY_LIMIT_MB = 400;
const LIMITED_ROWS_PER_SECOND = 50_000;
const QUIET_MS = 4000;

// Several cases read the same moves, which are made for the first that asks.
let plainMoves: Promise<Measured[]> | undefined;
let largeMoves: Promise<Measured[]> | undefined;
let replicated: Promise<Replicated[]> | undefined;

/** Ten moves at the default of three runs. */
const plain = (lab: Lab): Promise<Measured[]> =>
  (plainMoves ??= measureMoves(lab, { count: Math.floor((lab.settings.runs * 10) / 3) }));
const large = (lab: Lab): Promise<Measured[]> =>
  (largeMoves ??= measureMoves(lab, { count: 1, millions: 10 }));
const replication = async (lab: Lab, figure: keyof Replicated): Promise<number> =>
  median((await (replicated ??= replications(lab))).map((it) => it[figure]));
const medianPause = (moves: Measured[]): number => median(moves.map(({ pauseMs }) => pauseMs));

export async function pause(lab: Lab): Promise<Row[]> {
  const moves = (await plain(lab)).toSorted((a, b) => a.pauseMs - b.pauseMs);
  writeFileSync(CHART, chart(moves[Math.floor(moves.length / 2)]!));
  const ours = medianPause(moves);
  const what = 'Write pause, 1 M rows';
  return [
    under(`${what}, median`, ours, 400),
    under(`${what}, worst of ${moves.length}`, moves.at(-1)!.pauseMs, 1000),
    against(
      what,
      ours,
      'Logical replication, checksum while frozen',
      await replication(lab, 'verifiedPauseMs'),
      8,
    ),
    against(what, ours, 'Logical replication, unverified', await replication(lab, 'unverifiedPauseMs')),
  ];
}

async function besidePlain(lab: Lab, what: string, moves: Measured[], times?: number): Promise<Row> {
  const [ours, usual] = [medianPause(moves), medianPause(await plain(lab))];
  return {
    what: `Pause, ${what}`,
    ours: duration(ours),
    beside: `1 M rows: ${duration(usual)}`,
    ...within(ours, usual, times),
  };
}

async function variant(lab: Lab, what: string, series: Partial<Series>, times?: number): Promise<Row[]> {
  return [
    await besidePlain(lab, what, await measureMoves(lab, { count: lab.settings.runs, ...series }), times),
  ];
}

export const pauseVariants: Record<string, (lab: Lab) => Promise<Row[]>> = {
  'pause-10m': async (lab) => [await besidePlain(lab, '10 M rows', await large(lab), 1.5)],
  'pause-tables': (lab) => variant(lab, '1,000 tables', { extras: { tables: lab.scaled(1000) } }, 1.5),
  'pause-organizations': (lab) =>
    variant(lab, '100,000 organizations', { extras: { organizations: lab.scaled(100_000) } }, 1.5),
  'pause-untuned': (lab) => variant(lab, 'untuned Temporal', { untuned: true }, 2),
  'pause-sidekiq': (lab) => variant(lab, 'Sidekiq with the middleware', { sidekiq: 'middleware' }, 2),
  // It waits for heartbeats, so a second run would tell little.
  'pause-sidekiq-plain': (lab) => variant(lab, 'plain Sidekiq', { sidekiq: 'plain', count: 1 }),
};

/** Each way starts from a fresh copy of the same data. The runbook's tenant is frozen, so it runs with no load. */
export async function wholeMove(lab: Lab): Promise<Row[]> {
  const runs = await repeat(lab.settings.runs, async () => ({
    runbook: await runbook(lab, false),
    quiet: await quietMove(lab),
    tuned: await runbook(lab, true),
    loaded: (await measureMoves(lab, { count: 1 }))[0]!.wholeMs,
  }));
  const of = (way: keyof (typeof runs)[number]): number => median(runs.map((run) => run[way]));
  const [quiet, loaded] = ['Whole move, 1 M rows, no load', 'Whole move, 1 M rows, under load'];
  return [
    against(quiet, of('quiet'), '`COPY` runbook, no load', of('runbook'), 2.5),
    against(quiet, of('quiet'), 'The same in parallel, binary, foreign keys off', of('tuned')),
    against(loaded, of('loaded'), '`COPY` runbook, no load', of('runbook'), 2.5),
    against(
      loaded,
      of('loaded'),
      'Logical replication with a checksum, under load',
      await replication(lab, 'wholeMs'),
      1,
    ),
  ];
}

export async function neighbours(lab: Lab): Promise<Row[]> {
  const rate = lab.scaled(LIMITED_ROWS_PER_SECOND);
  const moves = await measureMoves(lab, {
    count: 2 * lab.settings.runs,
    writing: NEIGHBOUR,
    leadMs: 2 * MARGIN_MS + QUIET_MS,
    flags: ['--rate', String(rate)],
  });
  function p99({ writes }: Measured, from: number, ms: number): number {
    const sent = writes.filter(({ sentAt }) => sentAt >= from && sentAt < from + ms);
    return quantile(
      sent.map((it) => it.acknowledgedAt - it.sentAt),
      0.99,
    );
  }
  function row(side: string, some: Measured[]): Row {
    const moving = median(some.map((it) => p99(it, it.startedAt, it.wholeMs)));
    const quiet = median(some.map((it) => p99(it, it.startedAt - QUIET_MS, QUIET_MS)));
    const what = `Neighbour's p99 write on the ${side}, move at ${count(rate)} rows/s`;
    return {
      what,
      ours: duration(moving),
      beside: `No move: ${duration(quiet)}`,
      ...within(moving, quiet, 2),
    };
  }
  return [
    row(
      'source',
      moves.filter(({ outward }) => outward),
    ),
    row(
      'destination',
      moves.filter(({ outward }) => !outward),
    ),
  ];
}

export async function memory(lab: Lab): Promise<Row[]> {
  const values = await measureMoves(lab, {
    count: 1,
    millions: 0.01,
    extras: { largeValues: lab.scaled(60) },
  });
  return Object.entries({ '10 M rows': await large(lab), '10 MB values': values }).map(([what, [move]]) => ({
    what: `Peak service memory, ${what}`,
    ours: `${Math.round(move!.peakMegabytes)} MB`,
    target: `< ${MEMORY_LIMIT_MB} MB`,
    met: move!.peakMegabytes < MEMORY_LIMIT_MB,
  }));
}
