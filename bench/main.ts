// Measures Cellwright beside the alternatives, on a stack of its own. The table goes to standard output.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Argument, InvalidArgumentError, program } from 'commander';
import { announce } from '../cli/demo/deployment';
import { commands } from './cases/commands';
import { erasure } from './cases/erasure';
import { fence } from './cases/fence';
import { memory, neighbours, pause, pauseVariants, wholeMove } from './cases/moving';
import { people } from './cases/people';
import { registry } from './cases/registry';
import { requests } from './cases/requests';
import { Lab } from './lab';
import { timed } from './measure';
import { describeMachine, duration, format, HEADER, type Row } from './report';

const EXIT_INTERRUPTED = 130;

const CASES: Record<string, (lab: Lab) => Promise<Row[]>> = {
  pause,
  move: wholeMove,
  ...pauseVariants,
  memory,
  erasure,
  fence,
  neighbours,
  requests,
  commands,
  people,
  registry,
};

function positive(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('expected a number above 0');
}

async function bench(names: string[], { scale, runs }: { scale: number; runs: number }): Promise<void> {
  const directory = mkdtempSync(join(tmpdir(), 'cellwright-bench-'));
  // The servers end with this process, but their gigabytes would stay.
  process.on('exit', () => rmSync(directory, { recursive: true, force: true, maxRetries: 10 }));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(EXIT_INTERRUPTED));

  const lab = new Lab({ directory, scale, runs });
  await lab.scope(async () => {
    await lab.start();
    const sizes = scale === 1 ? '' : ` **Sizes are ${scale} times those named.**`;
    console.log(`${await describeMachine()}. fsync on; medians of ${runs}.${sizes}\n\n${HEADER}`);
    for (const name of names.length > 0 ? names : Object.keys(CASES)) {
      const ms = await timed(async () => {
        try {
          for (const row of await lab.scope(() => CASES[name]!(lab))) console.log(format(row));
        } catch (error) {
          // The other cases are still worth their time.
          console.log(format({ what: name, ours: '**FAILED**', met: false }));
          console.error(error);
          process.exitCode = 1;
        }
      });
      announce(`${name} took ${duration(ms)}`);
    }
  });
}

void program
  .name('npm run bench --')
  .addArgument(new Argument('[case...]', 'by default, all').choices(Object.keys(CASES)))
  .option('--scale <factor>', 'multiplies every size', positive, 1)
  .option('--runs <n>', 'runs behind each median', (text) => Math.ceil(positive(text)), 3)
  .action(bench)
  .parseAsync();
