import { CLI } from '../../cli/demo/deployment';
import { count } from '../../cli/output';
import { growth } from '../growth';
import { extend, MOVER } from '../data';
import { CELLS, type Lab } from '../lab';
import { median, repeat, timed } from '../measure';
import { configure, run } from '../product';
import type { Row } from '../report';

const USUAL = { tables: 30, organizations: 1000, millions: 0.01, evacuees: 2 };

async function timeCommands(lab: Lab, times: number): Promise<[string, number][]> {
  const evacuees = Array.from({ length: lab.scaled(USUAL.evacuees * times) }, (_, n) => String(n + 3));
  const extras = {
    tables: lab.scaled(USUAL.tables * times),
    organizations: lab.scaled(USUAL.organizations * times) + 2,
  };
  const cells = await lab.cells(lab.data(USUAL.millions * times));
  await Promise.all(CELLS.map((cell) => extend(cells[cell], extras)));
  const product = await configure(lab, cells, { extras });

  const taken = new Map<string, number[]>();
  async function time(name: string, work: () => Promise<unknown>): Promise<void> {
    taken.set(name, [...(taken.get(name) ?? []), await timed(work)]);
  }
  const command = (name: string, ...args: string[]): Promise<void> =>
    time(`\`${name}\``, () => product.cli(...name.split(' '), ...args));

  await time(
    `\`install\`, first, with ${USUAL.tables} tables and ${count(USUAL.organizations)} organizations`,
    () => product.cli('install'),
  );
  await command('adopt', '--cell', 'eu-1');
  await time('`serve`, until ready', () => product.serve());
  await repeat(lab.settings.runs, async () => {
    await time('Start-up (`--help`)', () => run(process.execPath, [CLI, '--help']));
    await time('`install`, again', () => product.cli('install'));
    await command('infer', '--database', cells['eu-1'], '--root', 'public.organizations');
    await command('check');
    await command('org list');
    await command('readiness', MOVER);
    await command('freeze', MOVER, '--reason', 'incident');
    await command('thaw', MOVER);
    await command('org soft-delete', MOVER, '--with-contents');
    await command('org restore', MOVER);
  });
  await time(`\`evacuate\`, ${USUAL.evacuees} organizations`, () =>
    product.cli('evacuate', 'eu-1', ...evacuees, '--to', 'eu-2', '--auto-approve'),
  );
  return [...taken].map(([name, all]) => [name, median(all)]);
}

export function commands(lab: Lab): Promise<Row[]> {
  return growth(lab, (times) => timeCommands(lab, times));
}
