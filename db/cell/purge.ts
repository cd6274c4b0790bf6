import pMap from 'p-map';
import { byDepth, type TenantTable } from '../../domain/schema';
import { exists, type Session } from '../postgres';
import { boundOf, within } from './move/ranges';
import { columnList, ownedBy, rowsOf } from './ownership';
import { writing, type Work } from './sessions';

const FIRST_BATCH = 500;
const LARGEST_BATCH = 100_000;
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
export async function deleteRows(work: Work, tables: TenantTable[], deletion: Deletion): Promise<void> {
  for (const level of byDepth(tables).toReversed()) {
    await pMap(level, (table) => emptyTable(work, table, deletion), { concurrency: deletion.streams ?? 1 });
  }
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

async function emptyTable(work: Work, table: TenantTable, deletion: Deletion): Promise<void> {
  const largest = Math.min(deletion.largestBatch ?? Infinity, LARGEST_BATCH);
  let size = Math.min(FIRST_BATCH, largest);
  let batch: Batch = { more: true, through: null, rows: 0 };
  while (batch.more) {
    const started = performance.now();
    batch = await writing(work, async (tx) => {
      if (!(await deletion.permitted(tx))) return { more: false, through: null, rows: 0 };
      const next = await deleteBatch(tx, table, work.organizationId, batch.through, size);
      if (next.rows > 0) await deletion.record?.(tx, table, next.rows);
      return next;
    });
    size = Math.min(largest, Math.ceil(size * Math.min(4, BATCH_MS / (performance.now() - started))));
    if (batch.rows > 0) await deletion.rest?.(batch.rows);
  }
}

interface Batch {
  more: boolean;
  through: string[] | null;
  rows: number;
}

async function deleteBatch(
  tx: Session,
  table: TenantTable,
  organizationId: string,
  after: string[] | null,
  size: number,
): Promise<Batch> {
  const owned = `${rowsOf(table)} r where ${ownedBy(table, organizationId)}`;
  let through: string[] | null = null;
  let some = `r.ctid = any (array(select r.ctid from ${owned} limit ${size}))`;
  if (table.keyIsUnique) {
    // Going on from the last key keeps each batch from stepping over the dead rows of those before it.
    const key = columnList(table.key);
    const [last] = await tx.rows<{ bound: string[] }>(`
      select ${boundOf(table)} as bound from (
        select ${key} from ${owned} and ${within(table, { after, through })} order by ${key} offset ${size - 1} limit 1
      ) r`);
    through = last?.bound ?? null;
    some = within(table, { after, through });
  }
  const rows = await tx.run(`delete from ${owned} and ${some}`);
  // A short batch proves nothing, as another attempt may have taken the same rows. And once the parents have
  // gone, no recount could find a child that was missed.
  const mustLook = !table.keyIsUnique || !table.idColumn;
  return {
    more: through !== null || (mustLook && (await exists(tx, `select from ${owned}`))),
    through,
    rows,
  };
}
