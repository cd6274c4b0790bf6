import { SingleBar } from 'cli-progress';
import { ANSWERS, type Operation } from '../domain/operation';
import { count, note } from './output';

/** Shows an operation's progress on standard error: a line for each phase, and a bar while rows are copied or erased. */
export class Progress {
  #line?: string;
  #trouble?: string;
  #bar?: { bar: SingleBar; since: number; from: number };

  show(operation: Operation): void {
    const { status, step, error } = operation;
    const line = step && step !== status && !ANSWERS[status] ? `${status}: ${step}` : status;
    if (line !== this.#line) {
      this.stop();
      note((this.#line = line));
    }
    if (error && error.message !== this.#trouble) note(`  ${(this.#trouble = error.message)}`);
    if ('totalRows' in operation && step === status && operation.totalRows)
      this.#copied(operation.rows, operation.totalRows);
  }

  stop(): void {
    this.#bar?.bar.stop();
    this.#bar = undefined;
  }

  #copied(rows: number, total: number): void {
    if (!this.#bar) {
      const format = '  {bar} {copied} of {all} rows{pace}';
      this.#bar = {
        bar: new SingleBar({ format, barsize: 20, noTTYOutput: true }),
        since: performance.now(),
        from: rows,
      };
      this.#bar.bar.start(total, rows, { copied: count(rows), all: count(total), pace: '' });
    }
    const { bar, since, from } = this.#bar;
    if (rows === from) return;
    const rate = ((rows - from) * 1000) / (performance.now() - since);
    bar.update(rows, {
      copied: count(rows),
      pace: `, ${count(Math.round(rate))} rows/s, ${Math.ceil((total - rows) / rate)} s left`,
    });
  }
}
