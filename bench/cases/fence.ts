import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { EXIT } from '../../cli/output';
import { findPrograms } from '../../cli/stack/programs';
import { MOVER, NEIGHBOUR, sql } from '../data';
import type { Lab } from '../lab';
import { interleave } from '../measure';
import { launch, run } from '../product';
import { type Row, throughput } from '../report';

const PAIRS_PER_RUN = 8;
// A count and not a time, so that both databases grow alike. Much fewer, and a new session's first calls would show.
const BURST = ['--client=4', '--transactions=700'];

/** Like pgbench's own simple update, less its read: the neighbour owns the even ids. */
function script(projects: number): string {
  return `\\set issue 2 * random(1, ${projects * 200})
    \\set build 2 * random(1, ${projects * 300})
    begin;
    update issues set state = (state + 1) % 4 where id = :issue;
    update builds set status = 'retried' where id = :build;
    insert into notes (organization_id, issue_id, body) values (${NEIGHBOUR}, :issue, 'written');
    commit;`;
}

export async function fence(lab: Lab): Promise<Row[]> {
  const data = lab.data(0.1);
  const cells = await lab.cells(data);
  const bare = await lab.copyOf('eu-1', data);
  const product = await launch(lab, cells);
  const pgbench = join(dirname((await findPrograms()).postgres), 'pgbench');
  const file = join(lab.directory(), 'writes.sql');
  writeFileSync(file, script(data.neighbourProjects));

  async function rate(url: string): Promise<number> {
    const flags = ['--no-vacuum', '--protocol=prepared', ...BURST, `--file=${file}`];
    const { stdout } = await run(pgbench, flags, { env: { PGDATABASE: url } });
    return Number(/^tps = ([\d.]+)/m.exec(stdout)![1]);
  }
  async function row(state: string, percent: number): Promise<Row> {
    // The two share a server, and so its checkpoints.
    for (const url of [cells['eu-1'], bare]) await sql(url, 'vacuum analyze');
    await sql(bare, 'checkpoint');
    const rates = await interleave(
      PAIRS_PER_RUN * lab.settings.runs,
      () => rate(cells['eu-1']),
      () => rate(bare),
    );
    return throughput(`Write-only pgbench, ${state}`, 'No triggers', rates, percent);
  }

  const idle = await row('fence idle', 95);
  await product.cli('freeze', MOVER, '--reason', 'incident');
  const frozen = await row('a neighbour frozen', 90);
  await product.cli('thaw', MOVER);
  // A move that awaits approval still captures changes, and no copy competes for the processors.
  await product.cli('move', MOVER, '--to', 'eu-2').catch((error: { exitCode?: number }) => {
    if (error.exitCode !== EXIT.waiting) throw error;
  });
  return [idle, frozen, await row('a neighbour moving', 90)];
}
