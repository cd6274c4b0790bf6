import { equal } from 'node:assert/strict';
import { keyOf, MOVER, sql, TABLES } from '../data';
import type { Lab } from '../lab';
import { median, repeat, timed } from '../measure';
import { launch } from '../product';
import { against, type Row } from '../report';

async function timeErasure(url: string, erase: () => Promise<unknown>): Promise<number> {
  const ms = await timed(erase);
  for (const table of TABLES) {
    const left = await sql(url, `select from ${table} where ${keyOf(table)} = ${MOVER} limit 1`);
    equal(left.length, 0, `Rows are left in ${table}.`);
  }
  return ms;
}

export async function erasure(lab: Lab): Promise<Row[]> {
  const runs = await repeat(lab.settings.runs, async () => ({
    ours: await lab.scope(async () => {
      const cells = await lab.cells(lab.data(5));
      const product = await launch(lab, cells);
      await product.cli('org', 'soft-delete', MOVER, '--with-contents');
      return timeErasure(cells['eu-1'], () =>
        product.cli('org', 'hard-delete', MOVER, '--yes', '--with-contents'),
      );
    }),
    cascade: await lab.scope(async () => {
      const url = await lab.copyOf('eu-1', lab.data(5));
      return timeErasure(url, () => sql(url, `delete from organizations where id = ${MOVER}`));
    }),
  }));
  const [ours, cascade] = [median(runs.map((it) => it.ours)), median(runs.map((it) => it.cascade))];
  return [against('Hard deletion, 5 M rows', ours, '`ON DELETE CASCADE`', cascade, 2)];
}
