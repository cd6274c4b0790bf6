import type { IdRange } from '../../domain/id-ranges';
import type { Reader, Session } from '../postgres';

export interface Allotment extends IdRange {
  sequence: string;
  cell: string;
}

/** Every range ever given out, lowest first. */
export async function readRanges(control: Reader): Promise<Allotment[]> {
  const rows = await control.rows<Record<keyof Allotment, string>>(
    'select * from control.id_ranges order by first',
  );
  return rows.map((row) => ({ ...row, first: BigInt(row.first), last: BigInt(row.last) }));
}

export async function saveRange(tx: Session, { sequence, cell, first, last }: Allotment): Promise<void> {
  await tx.run('insert into control.id_ranges values ($1, $2, $3, $4)', [sequence, cell, first, last]);
}
