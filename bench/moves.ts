import { announce } from '../cli/demo/deployment';
import { startRouter } from '../cli/demo/router';
import type { Move } from '../domain/operation';
import { type Flavour, startApplications } from './applications';
import { extend, type Extras, MOVER, sql } from './data';
import { CELLS, type Lab } from './lab';
import { repeat, timed } from './measure';
import { launch } from './product';
import { duration } from './report';
import { type Write, Writer } from './writer';

export const MARGIN_MS = 500;

export interface Series {
  count: number;
  millions?: number;
  extras?: Extras;
  sidekiq?: Flavour['sidekiq'];
  untuned?: boolean;
  /** The tenant that writes. */
  writing?: string;
  leadMs?: number;
  flags?: string[];
}

export interface Measured {
  /** Into the empty cell, as the alternatives do. */
  outward: boolean;
  rows: number;
  startedAt: number;
  wholeMs: number;
  pauseMs: number;
  peakMegabytes: number;
  writes: Write[];
}

/** How long the command takes with no application running. */
export function quietMove(lab: Lab): Promise<number> {
  return lab.scope(async () => {
    const product = await launch(lab, await lab.cells(lab.data(1)));
    return timed(() => product.cli('move', MOVER, '--to', 'eu-2', '--auto-approve'));
  });
}

/** Moves one tenant there and back under load, through the example's router, and checks every write and job. */
export function measureMoves(lab: Lab, series: Series): Promise<Measured[]> {
  const { count, millions = 1, extras, sidekiq, writing = MOVER, leadMs = MARGIN_MS, flags = [] } = series;
  return lab.scope(async () => {
    const cells = await lab.cells(lab.data(millions));
    if (extras) await Promise.all(CELLS.map((cell) => extend(cells[cell], extras)));
    const addresses = await startApplications(lab, cells, { guarded: true, sidekiq });
    const temporalAddress = series.untuned ? await lab.startTemporal(true) : undefined;
    const product = await launch(lab, cells, {
      extras,
      addresses,
      temporalAddress,
      queue: sidekiq && 'sidekiq',
    });
    const router = await lab.keep(startRouter(lab.directory(), product, { HOLD_MS: '120000' }));

    return repeat(count, async (turn) => {
      const outward = turn % 2 === 0;
      const to = outward ? 'eu-2' : 'eu-1';
      if (turn > 0) {
        await product.cli('moves', 'purge');
        await sql(cells[to], outward ? 'vacuum full projects, issues, notes, builds' : 'vacuum');
      }
      await sql(cells[to], 'checkpoint');

      const writer = new Writer(router.url, writing);
      lab.defer(() => writer.stop());
      await writer.flow(leadMs);
      const startedAt = performance.now();
      let move!: Move;
      const wholeMs = await timed(async () => {
        move = await product.cli('move', MOVER, '--to', to, '--auto-approve', ...flags);
      });
      await writer.flow(MARGIN_MS);
      await writer.verify(cells[writing === MOVER ? to : 'eu-1']);

      const pauseMs = writer.longestGap(startedAt);
      announce(
        `  move to ${to}: ${duration(wholeMs)}, longest gap ${duration(pauseMs)}, own account ${move.pauseMs} ms`,
      );
      const { writes } = writer;
      return {
        outward,
        rows: move.rows,
        startedAt,
        wholeMs,
        pauseMs,
        writes,
        peakMegabytes: product.peakMegabytes(),
      };
    });
  });
}
