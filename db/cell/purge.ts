import pMap from 'p-map';
import { Refusal } from '../../domain/errors';
import type { TenantTable } from '../../domain/schema';
import { exists, type Session } from '../postgres';
import { keyAfter, within, type Bounds } from './bounds';
import { countRows, occupied } from './census';
import { ownedRows } from './ownership';
import { reading, writing, yieldingToDdl, type Work } from './sessions';

const FIRST_BATCH = 500;
// Larger batches overflow the server's WAL buffers between commits, and then queue for them one at a time.
const LARGEST_BATCH = 20_000;
// Rows vary a millionfold in size, so a batch grows or shrinks until it takes about this long.
const BATCH_MS = 150;

export interface Deletion {
  /** Checked in each batch's own transaction. Once it is false, nothing more is deleted. */
  permitted(tx: Session): Promise<boolean>;
  /** Commits with the batch. */
  record?(tx: Session, table: TenantTable, rows: number): Promise<void>;
  /** Runs between batches, outside any transaction. */
  rest?(rows: number): Promise<void>;
  largestBatch?: number;
  streams?: number;
}

/**
 * Deletes an organization's rows in short transactions. Foreign keys are off with the triggers, so cycles need
 * no order. Only `via` does: children go first, while their owner can still be found.
 */
export function deleteRows(work: Work, tables: TenantTable[], deletion: Deletion): Promise<void> {
  return yieldingToDdl([work], async () => {
    for (const table of (await occupied(work, tables)).toReversed()) {
      if (!(await emptyTable(work, table, deletion))) return;
    }
  });
}

/** Deletes the copy that the move of this epoch left, unless the fence says that a later move owns the rows. */
export function purgeCopy(
  work: Work,
  tables: TenantTable[],
  epoch: number,
  rest?: Deletion['rest'],
): Promise<void> {
  const left = `select from cellwright.fences where organization_id = $1 and epoch = $2 and residence = 'away' for share`;
  return deleteRows(work, tables, {
    permitted: (tx) => exists(tx, left, [work.organizationId, epoch]),
    rest,
  });
}

/** Returns false if it was no longer permitted. */
async function emptyTable(work: Work, table: TenantTable, deletion: Deletion): Promise<boolean> {
  const { streams = 1, largestBatch = Infinity } = deletion;
  const largest = Math.min(largestBatch, LARGEST_BATCH);
  const recent: Batch[] = [];
  let size = Math.min(FIRST_BATCH, largest);
  let permitted = true;

  async function deleteBatch(batch: Batch): Promise<number> {
    const started = performance.now();
    const rows = await writing(work, async (tx) => {
      if (!(await deletion.permitted(tx))) permitted = false;
      if (!permitted) return 0;
      const deleted = await tx.run(`delete from ${ownedRows(table, work.organizationId)} and ${batch.where}`);
      if (deleted > 0) await deletion.record?.(tx, table, deleted);
      return deleted;
    });
    size = Math.min(largest, Math.ceil(batch.size * Math.min(4, BATCH_MS / (performance.now() - started))));
    if (table.keyIsUnique && recent.push(batch) > streams) await sweep(work, table, recent.shift()!);
    if (rows > 0) await deletion.rest?.(rows);
    return rows;
  }

  // A short batch proves nothing, as another attempt may have taken the same rows. And once the parents have
  // gone, no recount could find a child that was missed.
  for (let before = Infinity; ;) {
    const batches = batchesOf(work, table, () => (permitted ? size : 0));
    const counts = await pMap(batches, deleteBatch, { concurrency: streams });
    if (!permitted || (await occupied(work, [table])).length === 0) return permitted;
    if (counts.some((rows) => rows > 0)) continue;
    const left = await reading(work, (tx) => countRows(tx, table, work.organizationId));
    if (left >= before) {
      throw new Refusal(
        'erasure_incomplete',
        `Rows outlive their deletion, ${left} in ${table.sql}; look for a rule or trigger that keeps them.`,
      );
    }
    before = left;
  }
}

/**
 * The first scan to meet a dead row marks it, which rewrites its page. Meeting it while the page is still in
 * memory, but no stream's snapshot can see it, spares the recount from reading and writing the table again.
 */
async function sweep(work: Work, table: TenantTable, { where }: Batch): Promise<void> {
  await reading(work, (tx) =>
    tx.run(`select count(*) from ${ownedRows(table, work.organizationId)} and ${where}`),
  );
}

interface Batch {
  where: string;
  size: number;
}

/** Divides the organization's rows as it goes, until they or `nextSize` run out. With no unique key, takes one batch. */
async function* batchesOf(work: Work, table: TenantTable, nextSize: () => number): AsyncGenerator<Batch> {
  let after: Bounds['after'] = null;
  for (let size = nextSize(); size > 0; size = nextSize()) {
    if (!table.keyIsUnique) {
      return yield {
        size,
        where: `r.ctid = any (array(select r.ctid from ${ownedRows(table, work.organizationId)} limit ${size}))`,
      };
    }
    // Going on from the last key keeps each batch from stepping over the dead rows of those before it.
    const through: Bounds['through'] = await keyAfter(work, table, after, size);
    yield { size, where: within(table, { after, through }) };
    if (!through) return;
    after = through;
  }
}
