import { Argument, type Command } from 'commander';
import { path } from '../client';
import type { Cli } from '../context';
import { columns } from '../output';

type Maintenance = { cells: Record<string, boolean> };

const word = (enabled: boolean): string => (enabled ? 'on' : 'off');

export function addEnforcementCommands(cli: Cli, org: Command): void {
  org
    .command('read-only-mode')
    .description('say whether an organization may be frozen and moved')
    .argument('<id>')
    .addArgument(new Argument('<setting>').choices(['on', 'off', 'default']))
    .action(async (id: string, setting: string) => {
      const body = { enabled: setting === 'default' ? null : setting === 'on' };
      const flag = await (
        await cli.api()
      ).put<{ enabled: boolean }>(path`/organizations/${id}/read-only-mode`, body);
      cli.print(flag, `Read-only mode is ${word(flag.enabled)} for organization ${id}.`);
    });

  cli.program
    .command('maintenance')
    .description("show, start or end instance maintenance, in which guards refuse everyone's writes")
    .addArgument(new Argument('[setting]').choices(['on', 'off']))
    .option('--cell <cell>', 'only this cell')
    .action(async (setting: string | undefined, { cell }: { cell?: string }) => {
      const api = await cli.api();
      const state = await (setting
        ? api.put<Maintenance>('/maintenance', { enabled: setting === 'on', cell })
        : api.get<Maintenance>('/maintenance'));
      cli.print(state, columns(Object.entries(state.cells).map(([name, enabled]) => [name, word(enabled)])));
    });
}
