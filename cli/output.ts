import { stripVTControlCharacters } from 'node:util';

export const EXIT = { done: 0, failed: 1, usage: 2, waiting: 3 } as const;

/** Ids and job names are other people's text, and must not steer the terminal. */
export function plain(text: string): string {
  return stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

/** The command's result: one JSON document, or else text for a person. */
export function print(json: boolean, document: unknown, text: string): void {
  process.stdout.write(`${json ? JSON.stringify(document, null, 2) : plain(text)}\n`);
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
