import { Option } from 'commander';
import type { Operation } from '../../domain/operation';
import type { Organization } from '../../domain/organization';
import { isToolingReason, REASONS } from '../../domain/states';
import { path } from '../client';
import type { Cli } from '../context';
import { columns } from '../output';
import { addErasureCommands } from './erasure';
import { conclude } from './moves';

function show(cli: Cli, organization: Organization): void {
  const { id, state, cell, isolated, holds, lastError } = organization;
  const rows = [
    ['organization', id],
    ['state', state],
    ['cell', cell],
    ['isolated', isolated ? 'yes' : 'no'],
    ['holds', holds.join(', ')],
    ['last error', lastError],
  ];
  cli.print(organization, columns(rows.filter(([, value]) => value)));
}

export function addOrganizationCommands(cli: Cli): void {
  const org = cli.program.command('org').description('manage organizations');

  org
    .command('show')
    .description('show an organization')
    .argument('<id>')
    .action(async (id: string) => show(cli, await (await cli.api()).get(path`/organizations/${id}`)));

  addErasureCommands(cli, org);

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
      show(cli, await (await cli.api()).post(path`/organizations/${id}/thaw`, options));
    });
}
