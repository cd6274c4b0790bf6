import { highestStored, lastIssued, readSequences, type Sequence } from '../db/cell/sequences';
import type { Allotment } from '../db/control/id-ranges';
import { ceilingFor, isRunningShort, nextRanges, type IdRange } from '../domain/id-ranges';
import type { Schema } from '../domain/schema';
import type { Cell } from './platform';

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

export interface RangePlan {
  /** To be recorded before any is applied, so that an interrupted run is finished by the next. */
  added: Allotment[];
  unapplied: (Counter & { range: IdRange })[];
  warnings: string[];
}

export function sequencesOf({ cell, schema }: Fitted): Promise<Sequence[]> {
  return readSequences(cell.db, [...schema.tables, ...schema.shared]);
}

async function countersOf(fitted: Fitted): Promise<Counter[]> {
  const sequences = (await sequencesOf(fitted)).filter(({ ownedByUs }) => ownedByUs);
  const issued = await lastIssued(fitted.cell.db, sequences);
  return sequences.map((sequence, index) => ({ cell: fitted.cell, sequence, issued: issued[index]! }));
}

function rangeOf(known: Allotment[], cell: Cell, { name }: Sequence): IdRange | undefined {
  return known.findLast((range) => range.sequence === name && range.cell === cell.name);
}

function isApplied(range: IdRange | undefined, { min, max }: Sequence): boolean {
  return range?.first === BigInt(min) && range.last === BigInt(max);
}

/** Sequences that may issue an id which another cell issues too. */
export async function unconfinedSequences(fitted: Fitted, known: Allotment[]): Promise<string[]> {
  return (await sequencesOf(fitted))
    .filter((sequence) => !isApplied(rangeOf(known, fitted.cell, sequence), sequence))
    .map(({ sql }) => `${sql} is not confined to an id range of this cell; run cellwright install.`);
}

export async function shortSequences(fitted: Fitted, known: Allotment[]): Promise<string[]> {
  return (await countersOf(fitted)).flatMap(({ cell, sequence, issued }) => {
    const range = rangeOf(known, cell, sequence);
    if (!range || !isApplied(range, sequence) || !isRunningShort(range, issued)) return [];
    return `${sequence.sql} has ${range.last - issued} ids left in its range; run cellwright install for a new one.`;
  });
}

/** What it takes for every cell to have its own range of every sequence, and a new one where it is running short. */
export async function planRanges(fitted: Fitted[], known: Allotment[]): Promise<RangePlan> {
  const byName = new Map<string, Counter[]>();
  for (const counter of (await Promise.all(fitted.map(countersOf))).flat())
    byName.set(counter.sequence.name, [...(byName.get(counter.sequence.name) ?? []), counter]);

  const plan: RangePlan = { added: [], unapplied: [], warnings: [] };
  for (const [name, counters] of byName) {
    const earlier = known.filter(({ sequence }) => sequence === name);
    const added = await newRanges(counters, earlier);
    if (!added)
      plan.warnings.push(`${name} is running out of ids in its type; widen it, then run cellwright install.`);
    for (const range of added ?? []) {
      plan.added.push(range);
      if (earlier.some(({ cell }) => cell === range.cell))
        plan.warnings.push(
          `${name} was running short in cell ${range.cell}; its ids go on from ${range.first} to ${range.last}.`,
        );
    }
    for (const counter of counters) {
      const range = rangeOf([...earlier, ...(added ?? [])], counter.cell, counter.sequence);
      if (range && !isApplied(range, counter.sequence)) plan.unapplied.push({ ...counter, range });
    }
  }
  return plan;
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
