import type { TenantTable } from '../../domain/schema';
import { exists, type Session } from '../postgres';
import { boundOf, within } from './move/ranges';
import { columnList, ownedBy, rowsOf } from './ownership';
import { writing, type Work } from './sessions';

const FIRST_BATCH = 500;
const LARGEST_BATCH = 100_000;
// Rows vary a millionfold in size, so a batch grows or shrinks until it takes about this long.
const BATCH_MS = 200;

/**
 * Deletes the copy that the move of this epoch left in a cell. It stops as soon as the
 * fence says otherwise: the organization is coming back, and the rows are a later move's.
 */
export async function purgeCopy(
  work: Work,
  tables: TenantTable[],
  epoch: number,
  beforeBatch?: () => Promise<void>,
): Promise<void> {
  const left = `select from cellwright.fences where organization_id = $1 and epoch = $2 and residence = 'away' for share`;
  // Children first, while their owner can still be found.
  for (const table of tables.toReversed()) {
    let after: string[] | null = null;
    let size = FIRST_BATCH;
    for (let more = true; more;) {
      await beforeBatch?.();
      const started = performance.now();
      const batch: Batch | false = await writing(
        work,
        async (tx) =>
          (await exists(tx, left, [work.organizationId, epoch])) &&
          deleteBatch(tx, table, work.organizationId, after, size),
      );
      if (!batch) return;
      ({ more, through: after } = batch);
      size = Math.min(LARGEST_BATCH, Math.ceil(size * Math.min(4, BATCH_MS / (performance.now() - started))));
    }
  }
}

interface Batch {
  more: boolean;
  through: string[] | null;
}

async function deleteBatch(
  tx: Session,
  table: TenantTable,
  organizationId: string,
  after: string[] | null,
  size: number,
): Promise<Batch> {
  const owned = `${rowsOf(table)} r where ${ownedBy(table, organizationId)}`;
  if (!table.keyIsUnique) {
    await tx.run(`delete from ${owned} and r.ctid = any (array(select r.ctid from ${owned} limit ${size}))`);
    // A short batch proves nothing: another attempt may have taken the same rows.
    return { more: await exists(tx, `select from ${owned}`), through: null };
  }
  // Going on from the last key keeps each batch from stepping over the dead rows of those before it.
  const key = columnList(table.key);
  const [last] = await tx.rows<{ bound: string[] }>(`
    select ${boundOf(table)} as bound from (
      select ${key} from ${owned} and ${within(table, { after, through: null })} order by ${key} offset ${size - 1} limit 1
    ) r`);
  const through = last?.bound ?? null;
  await tx.run(`delete from ${owned} and ${within(table, { after, through })}`);
  return { more: through !== null, through };
}
