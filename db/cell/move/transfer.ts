import { pipeline } from 'node:stream/promises';
import { from as copyFrom, to as copyTo } from 'pg-copy-streams';
import type { Table } from '../../../domain/catalog';
import type { Schema } from '../../../domain/schema';
import { exists, type Session } from '../../postgres';
import { rowsOf, type Selection } from '../ownership';
import { evict, writing, type Work } from '../sessions';

/** The two ends of a move. */
export interface Route {
  organizationId: string;
  source: Work;
  destination: Work;
  /** The source's. The destination has the same tables and columns, by name. */
  schema: Schema;
}

/** The right to write the destination's copy, until another attempt takes it. */
export interface Transfer extends Route {
  epoch: number;
  token: string;
}

export class Superseded extends Error {
  constructor() {
    super('Another attempt has taken over this move, or it has ended.');
    this.name = 'Superseded';
  }
}

const INCOMING = `organization_id = $1 and epoch = $2 and residence = 'incoming'`;

/**
 * An attempt that has timed out may still be running, and its older snapshot must never overwrite a newer
 * one. So each attempt takes a token before it reads anything, and each of its writes checks that token.
 */
export async function takeOver(route: Route, epoch: number): Promise<Transfer> {
  await Promise.all([evict(route.source), evict(route.destination)]);
  const [fence] = await route.destination.cell.rows<{ token: string }>(
    `update cellwright.fences set token = token + 1 where ${INCOMING} returning token`,
    [route.organizationId, epoch],
  );
  if (!fence) throw new Superseded();
  return { ...route, epoch, token: fence.token };
}

export function onDestination<T>(transfer: Transfer, write: (tx: Session) => Promise<T>): Promise<T> {
  return writing(transfer.destination, async (tx) => {
    const ours = await exists(
      tx,
      `select from cellwright.fences where ${INCOMING} and token = $3 for share`,
      [transfer.organizationId, transfer.epoch, transfer.token],
    );
    if (!ours) throw new Superseded();
    return write(tx);
  });
}

/** Streams a query's rows from one cell into a table of another, unparsed. Returns how many arrived. */
export async function pipe(
  from: Session,
  query: string,
  to: Session,
  target: string,
  format = 'binary',
): Promise<number> {
  [from.watched.partner, to.watched.partner] = [to.watched, from.watched];
  const sink = to.client.query(copyFrom(`copy ${target} from stdin (format ${format})`));
  await pipeline(from.client.query(copyTo(`copy (${query}) to stdout (format ${format})`)), sink);
  from.watched.partner = to.watched.partner = undefined;
  return sink.rowCount;
}

export function copyRows(from: Session, to: Session, { table, where }: Selection<Table>): Promise<number> {
  const columns = table.columns.filter((column) => !column.generated);
  const names = columns.map((column) => column.sql).join(', ');
  const format = columns.every((column) => column.portable) ? 'binary' : 'text';
  return pipe(
    from,
    `select ${names} from ${rowsOf(table)} r where ${where}`,
    to,
    `${table.sql} (${names})`,
    format,
  );
}
