import { Argument, Option, type Command } from 'commander';
import type { Operation } from '../../domain/operation';
import type { Organization } from '../../domain/organization';
import { isToolingReason, REASONS } from '../../domain/states';
import { path } from '../client';
import type { Cli } from '../context';
import { describeOrganization } from '../describe/organization';
import { conclude } from '../follow';
import { columns } from '../output';

type Maintenance = { cells: Record<string, boolean> };

const word = (enabled: boolean): string => (enabled ? 'on' : 'off');

export function addEnforcementCommands(cli: Cli, org: Command): void {
  cli.program
    .command('freeze')
    .description('make an organization read-only, and wait until it is')
    .argument('<id>')
    .addOption(
      new Option('--reason <reason>', 'what the hold is for')
        .choices(REASONS.filter((reason) => !isToolingReason(reason)))
        .makeOptionMandatory(),
    )
    .action(async (id: string, options: object) => {
      const api = await cli.api();
      await conclude(cli, api, (await api.post<Operation>(path`/organizations/${id}/freeze`, options)).id);
    });

  cli.program
    .command('thaw')
    .description('lift a hold; the organization is writable once none is left')
    .argument('<id>')
    .addOption(new Option('--reason <reason>', 'which hold, if there are several').choices(REASONS))
    .action(async (id: string, options: object) => {
      const api = await cli.api();
      const organization = await api.post<Organization>(path`/organizations/${id}/thaw`, options);
      cli.print(organization, describeOrganization(organization));
    });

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
