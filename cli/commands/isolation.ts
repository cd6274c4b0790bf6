import type { Command } from 'commander';
import type { Operation } from '../../domain/operation';
import { path } from '../client';
import type { Cli } from '../context';
import { conclude } from '../follow';

export function addIsolationCommand(cli: Cli, org: Command): void {
  org
    .command('isolate')
    .description('re-home its members and cut its ties to other organizations, so that it can move')
    .argument('<id>')
    .option('--dry-run', 'show what would change and what would stop it')
    .action(async (id: string, flags: { dryRun?: boolean }) => {
      const api = await cli.api();
      await conclude(cli, api, (await api.post<Operation>(path`/organizations/${id}/isolate`, flags)).id);
    });
}
