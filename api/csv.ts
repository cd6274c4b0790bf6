import type { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { stringify } from 'csv-stringify';
import type { Response } from 'express';
import { z } from 'zod';

/** An answer that is streamed as a file. `produce` hands its records to `write`, and may hold a transaction around that. */
export class CsvFile<Row = object> {
  constructor(
    private readonly name: string,
    private readonly columns: (keyof Row & string)[],
    private readonly produce: (write: (rows: AsyncIterable<Row>) => Promise<void>) => Promise<void>,
  ) {}

  /** A failure after the first byte breaks the connection, so that no client takes a part for the whole. */
  send(response: Response): Promise<void> {
    return this.produce((rows) => this.#write(rows, response.attachment(this.name)));
  }

  #write(rows: AsyncIterable<Row>, sink: Writable): Promise<void> {
    const csv = stringify({
      header: true,
      columns: this.columns,
      record_delimiter: 'windows',
      cast: { boolean: String },
      // A spreadsheet would run text that starts like a formula, or that does so after a bare semicolon.
      escape_formulas: true,
      quoted_string: true,
    });
    return pipeline(rows, csv, sink);
  }
}

/** The `answer` of a route that returns one. */
export const csvFileSchema = z.custom<Pick<CsvFile, 'send'>>();
