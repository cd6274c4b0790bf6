import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import type { Receipt } from '../../domain/erasure';
import { Refusal } from '../../domain/errors';
import type { Operation } from '../../domain/operation';
import { path } from '../client';
import { wholeNumber, type Cli } from '../context';
import { describeTally } from '../describe/operation';
import { conclude } from '../follow';
import { EXIT } from '../output';

interface Options {
  yes?: boolean;
  dryRun?: boolean;
  rate?: number;
}

async function requireConsent(cli: Cli, command: Command, id: string): Promise<void> {
  if (!cli.interactive)
    command.error('error: this cannot be undone; pass --yes to go on', { exitCode: EXIT.usage });
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const typed = await terminal.question("This cannot be undone. Type the organization's id to go on: ");
  terminal.close();
  if (typed.trim() !== id) throw new Refusal('invalid_request', 'That is not its id. Nothing was erased.');
}

export function addErasureCommands(cli: Cli, org: Command): void {
  org
    .command('hard-delete')
    .description('erase a soft-deleted organization from every cell, and wait for the receipt')
    .argument('<id>')
    .option('--yes', 'do not ask')
    .option('--dry-run', 'show what would go, and change nothing')
    .option('--with-contents', 'erase it although it is not empty')
    .option('--unknown-copies', 'also erase a tenant of the same id in a cell that it never lived in')
    .option('--rate <rows>', 'the most rows to delete in a second', wholeNumber)
    .action(async (id: string, { yes, rate, ...flags }: Options, command: Command) => {
      if (!yes && !flags.dryRun) await requireConsent(cli, command, id);
      const api = await cli.api();
      const body = { ...flags, rowsPerSecond: rate };
      await conclude(cli, api, (await api.post<Operation>(path`/organizations/${id}/hard-delete`, body)).id);
    });

  org
    .command('receipt')
    .description('show the receipt of an erased organization')
    .argument('<id>')
    .action(async (id: string) => {
      const receipt = await (await cli.api()).get<Receipt>(path`/organizations/${id}/receipt`);
      const heading = `Organization ${id} was erased at ${receipt.erasedAt}, at the request of ${receipt.requestedBy.name}.`;
      cli.print(receipt, `${heading}\n${describeTally(receipt)}`);
    });
}
