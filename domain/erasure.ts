import { z } from 'zod';
import { actorSchema } from './lifecycle';

const rowsByTable = z.record(z.string(), z.number());

/** What an erasure removed, or would. */
export const tallySchema = z.object({
  rows: z.number(),
  tables: rowsByTable,
  /** The same rows, by the cell that held them. */
  cells: z.record(z.string(), rowsByTable),
  jobs: z.number(),
  users: z.number(),
});
export type Tally = z.infer<typeof tallySchema>;

export const receiptSchema = tallySchema
  .extend({
    organizationId: z.string(),
    operationId: z.uuid(),
    requestedBy: actorSchema,
    requestedAt: z.iso.datetime(),
    /** When a recount of every table in every cell had found nothing. */
    erasedAt: z.iso.datetime(),
  })
  .meta({ id: 'Receipt' });
export type Receipt = z.infer<typeof receiptSchema>;

export function tally(cells: Tally['cells'], jobs: number, users: number): Tally {
  const tables: Tally['tables'] = {};
  for (const [table, rows] of Object.values(cells).flatMap((counts) => Object.entries(counts))) {
    tables[table] = (tables[table] ?? 0) + rows;
  }
  return { rows: Object.values(tables).reduce((sum, rows) => sum + rows, 0), tables, cells, jobs, users };
}
