import { stripVTControlCharacters } from 'node:util';

export const EXIT = { done: 0, failed: 1, usage: 2, waiting: 3 } as const;

/** Ids and job names are other people's text, and must not steer the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

/** Anything that is not the result. */
export function note(text: string): void {
  process.stderr.write(`${plain(text)}\n`);
}

export function count(amount: number): string {
  return amount.toLocaleString('en-US');
}

export function columns(rows: (string | number | null | undefined)[][]): string {
  const cells = rows.map((row) => row.map((cell) => String(cell ?? '-')));
  const widths = cells[0]?.map((_, index) =>
    cells.reduce((most, row) => Math.max(most, row[index]?.length ?? 0), 0),
  );
  return cells
    .map((row) =>
      row
        .map((cell, index) => cell.padEnd(widths?.[index] ?? 0))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

export type Fact = [label: string, value: string | null | undefined | false];

/** Leaves out the facts that have no value. */
export function factSheet(facts: Fact[]): string {
  return columns(facts.filter((fact): fact is [string, string] => !!fact[1]));
}
