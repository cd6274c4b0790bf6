import { confine, highestStored, lastIssued, readSequences, type Sequence } from '../../db/cell/sequences';
import { lockRanges, saveRange, type Allotment } from '../../db/control/id-ranges';
import { ceilingFor, isRunningShort, nextRanges } from '../../domain/id-ranges';
import type { Schema } from '../../domain/schema';
import type { Cell, Platform } from '../../services/platform';

export interface Fitted {
  cell: Cell;
  schema: Schema;
}

/** One cell's instance of a sequence. */
interface Counter {
  cell: Cell;
  sequence: Sequence;
  issued: bigint;
}

const highest = (values: bigint[]): bigint => values.reduce((a, b) => (a > b ? a : b), 0n);

/**
 * Gives every cell its own range of every sequence, and a new one where it is running short. Returns warnings.
 * Ranges are recorded before they are applied, so an interrupted run is finished by the next.
 */
export async function allotRanges(platform: Platform, fitted: Fitted[]): Promise<string[]> {
  const counters = new Map<string, Counter[]>();
  for (const { cell, schema } of fitted) {
    for (const sequence of await readSequences(cell.db, [...schema.tables, ...schema.shared])) {
      const counter = { cell, sequence, issued: await lastIssued(cell.db, sequence) };
      counters.set(sequence.name, [...(counters.get(sequence.name) ?? []), counter]);
    }
  }

  const warnings: string[] = [];
  const allotments = await platform.control.transaction(async (tx) => {
    const known = await lockRanges(tx);
    for (const [name, instances] of counters) {
      const added = await newRanges(
        instances,
        known.filter(({ sequence }) => sequence === name),
      );
      if (!added)
        warnings.push(`${name} is running out of ids in its type; widen it, then run cellwright install.`);
      for (const range of added ?? []) {
        await saveRange(tx, range);
        if (known.some(({ sequence, cell }) => sequence === name && cell === range.cell))
          warnings.push(
            `${name} was running short in cell ${range.cell}; its ids go on from ${range.first} to ${range.last}.`,
          );
      }
      known.push(...(added ?? []));
    }
    return known;
  });

  for (const { cell, sequence } of [...counters.values()].flat()) {
    const range = allotments.findLast((it) => it.sequence === sequence.name && it.cell === cell.name);
    const applied = range?.first === BigInt(sequence.min) && range.last === BigInt(sequence.max);
    if (range && !applied) await confine(cell.db, sequence, range);
  }
  return warnings;
}

async function newRanges(counters: Counter[], earlier: Allotment[]): Promise<Allotment[] | null> {
  const needy = counters
    .filter(({ cell, issued }) => {
      const range = earlier.findLast((it) => it.cell === cell.name);
      return !range || isRunningShort(range, issued);
    })
    // The cell furthest along gets the first range, so the ids that it issues meanwhile fall within its own.
    .sort((a, b) => Number(b.issued - a.issued));
  if (needy.length === 0) return [];

  const issued = highest(counters.map((counter) => counter.issued));
  const narrowest = counters
    .map(({ sequence }) => BigInt(sequence.ceiling))
    .reduce((a, b) => (a < b ? a : b));
  const ceiling = ceilingFor(narrowest, issued);
  const stored = await Promise.all(
    counters.map(({ cell, sequence }) => highestStored(cell.db, sequence, ceiling)),
  );
  const floor = highest([issued, ...stored, ...earlier.map(({ last }) => last)]);

  const ranges = nextRanges(floor, ceiling, counters.length, needy.length);
  return (
    ranges &&
    needy.map(({ cell, sequence }, index) => ({
      ...ranges[index]!,
      cell: cell.name,
      sequence: sequence.name,
    }))
  );
}
