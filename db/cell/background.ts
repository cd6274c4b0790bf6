// The application's batched background migrations.
import type { Reading } from '../../domain/blockers';
import type { BackgroundMigrations } from '../../domain/cutover';
import { exists, quoteName, quoteText, type Database, type Reader, type Session } from '../postgres';
import { ageOf, sight, tableNamed } from './sightings';

const list = (values: string[]): string => values.map(quoteText).join(', ');

function spell(layout: BackgroundMigrations): Record<'table' | 'id' | 'status' | 'name', string> {
  return {
    table: tableNamed(layout.table),
    id: quoteName(layout.id),
    status: quoteName(layout.status),
    name: quoteName(layout.identity[0]!),
  };
}

export function readActive(cell: Reader, layout: BackgroundMigrations): Promise<Reading> {
  const { table, id, status, name } = spell(layout);
  const query = `select ${name} as worker, ${id} as id, null::float8 as age from ${table} where ${status} = $1`;
  return sight(cell, 'backgroundMigration', query, [layout.active]);
}

export function readRunningBatches(cell: Reader, layout: BackgroundMigrations): Promise<Reading> {
  const { table, id, name } = spell(layout);
  const { batches } = layout;
  return sight(
    cell,
    'batch',
    `select m.${name} as worker, b.${quoteName(batches.id)} as id, ${ageOf('b', batches.since)} as age
     from ${tableNamed(batches.table)} b join ${table} m on m.${id} = b.${quoteName(batches.migration)}
     where b.${quoteName(batches.status)} in (${list(batches.running)})`,
  );
}

function inTurn<T>(cell: Database, change: (tx: Session) => Promise<T>): Promise<T> {
  const begin = `begin isolation level read committed; set local idle_in_transaction_session_timeout = '2s';
    set local lock_timeout = '3s'; lock cellwright.pause_holders in exclusive mode`;
  return cell.transaction(change, { begin });
}

/** Pauses every active migration for a move. Returns false, and does not, if the move has resumed them already. */
export function pause(cell: Database, layout: BackgroundMigrations, holder: string): Promise<boolean> {
  const { table, id, status } = spell(layout);
  return inTurn(cell, async (tx) => {
    // An attempt that wakes after the resume must not leave them paused for good.
    if (await exists(tx, 'select from cellwright.pause_holders where holder = $1 and released', [holder]))
      return false;
    await tx.run('insert into cellwright.pause_holders values ($1) on conflict do nothing', [holder]);
    await tx.run(
      `with paused as (update ${table} set ${status} = $1 where ${status} = $2 returning ${id}::text)
       insert into cellwright.paused_migrations select * from paused on conflict do nothing`,
      [layout.paused, layout.active],
    );
    return true;
  });
}

/** Gives up a move's pause. The last to do so resumes what was paused here, and nothing else. */
export function resume(cell: Database, layout: BackgroundMigrations, holder: string): Promise<void> {
  const { table, id, status } = spell(layout);
  return inTurn(cell, async (tx) => {
    await tx.run(
      'insert into cellwright.pause_holders values ($1, true) on conflict (holder) do update set released = true',
      [holder],
    );
    if (await exists(tx, 'select from cellwright.pause_holders where not released')) return;
    await tx.run(
      `with ours as (delete from cellwright.paused_migrations returning id)
       update ${table} set ${status} = $1 where ${status} = $2 and ${id}::text in (select id from ours)`,
      [layout.active, layout.paused],
    );
  });
}

export interface Unfinished {
  /** The tracking row, as JSON. */
  row: string;
  /** Somebody else paused it, and it must not start by itself in another cell either. */
  onHold: boolean;
}

export function readUnfinished(cell: Reader, layout: BackgroundMigrations): Promise<Unfinished[]> {
  const { table, id, status } = spell(layout);
  return cell.rows(
    `select to_jsonb(m)::text as row,
       m.${status} = $1 and m.${id}::text not in (select id from cellwright.paused_migrations) as "onHold"
     from ${table} m where m.${status} not in (${list(layout.finished)}) order by m.${id}`,
    [layout.paused],
  );
}

/**
 * Makes a cell run a migration from the start, over a range that covers another cell's too. The caller holds
 * a pause, and the migration starts when the last pause ends.
 */
export function enqueueAgain(
  cell: Database,
  layout: BackgroundMigrations,
  { row, onHold }: Unfinished,
): Promise<void> {
  const { table, id, status } = spell(layout);
  const { range, batches } = layout;
  const theirs = `jsonb_populate_record(null::${table}, $1) theirs`;
  const same = layout.identity
    .map(quoteName)
    .map((column) => `m.${column} is not distinct from theirs.${column}`);
  const widen = range
    ? Object.entries({ least: range.min, greatest: range.max })
        .map(
          ([pick, column]) =>
            `, ${quoteName(column)} = ${pick}(m.${quoteName(column)}, theirs.${quoteName(column)})`,
        )
        .join('')
    : '';

  return inTurn(cell, async (tx) => {
    const [known] = await tx.rows<{ id: string; paused: boolean }>(
      `select m.${id}::text as id, m.${status} = $2 as paused from ${table} m, ${theirs} where ${same.join(' and ')}`,
      [row, layout.paused],
    );
    const columns = Object.keys(JSON.parse(row) as object)
      .filter((name) => name !== layout.id)
      .map(quoteName)
      .join(', ');
    const [ours] = known
      ? [known]
      : await tx.rows<{ id: string }>(
          `insert into ${table} (${columns}) select ${columns} from ${theirs} returning ${id}::text as id`,
          [row],
        );

    await tx.run(`update ${table} m set ${status} = $2 ${widen} from ${theirs} where m.${id} = $3`, [
      row,
      layout.paused,
      ours?.id,
    ]);
    await tx.run(`delete from ${tableNamed(batches.table)} where ${quoteName(batches.migration)} = $1`, [
      ours?.id,
    ]);
    // One that is paused here already is either on our list, or not ours to resume.
    if (!onHold && !known?.paused)
      await tx.run('insert into cellwright.paused_migrations values ($1) on conflict do nothing', [ours?.id]);
  });
}
