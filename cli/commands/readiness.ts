import type { ReadinessReport } from '../../domain/blockers';
import { describeBlocker } from '../../domain/drain';
import { path } from '../client';
import type { Cli } from '../context';
import { count, EXIT } from '../output';

export function addReadinessCommand(cli: Cli): void {
  cli.program
    .command('readiness')
    .description('list what a cutover would have to wait for, cancel or pause; exits 1 if there is any')
    .argument('<id>')
    .option('--to <cell>', 'compare schema migrations with this cell only')
    .action(async (id: string, { to }: { to?: string }) => {
      const url = path`/organizations/${id}/readiness` + (to ? path`?to=${to}` : '');
      const report = await (await cli.api()).get<ReadinessReport>(url);
      const totals = Object.entries(report.counts).map(([kind, total]) => `${count(total)} ${kind}`);
      const lines = [
        report.ready ? 'ready' : `not ready: ${totals.join(', ')}`,
        ...report.blockers.map((blocker) => `  ${describeBlocker(blocker)}`),
        ...(report.deadJobs > 0 ? [`warning: ${count(report.deadJobs)} dead jobs would stay behind`] : []),
      ];
      cli.print(report, lines.join('\n'));
      if (!report.ready) process.exitCode = EXIT.failed;
    });
}
