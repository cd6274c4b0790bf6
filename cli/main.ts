#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { addBillableCommand } from './commands/billable';
import { addEvacuationCommands } from './commands/evacuations';
import { addMemberCommands } from './commands/members';
import { addMoveCommands } from './commands/moves';
import { addOrganizationCommands } from './commands/organizations';
import { addReadinessCommand } from './commands/readiness';
import { addSetupCommands } from './commands/setup';
import { Cli } from './context';
import { EXIT, note } from './output';

const { version, description } = require('../../package.json') as { version: string; description: string };

const cli = new Cli(
  new Command('cellwright')
    .description(description)
    .version(version)
    .option('-c, --config <file>', 'the configuration', process.env.CELLWRIGHT_CONFIG ?? 'cellwright.yml')
    .option('--json', 'print one JSON document')
    .configureHelp({ showGlobalOptions: true })
    .exitOverride(),
);
addSetupCommands(cli);
addOrganizationCommands(cli);
addMemberCommands(cli);
addReadinessCommand(cli);
addMoveCommands(cli);
addEvacuationCommands(cli);
addBillableCommand(cli);

cli.program.parseAsync().catch(async (error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.done : EXIT.usage;
    if (cli.json && error.exitCode !== 0) {
      const message =
        error.code === 'commander.help' ? 'Name a command.' : error.message.replace(/^error: /, '');
      cli.print({ error: { code: 'invalid_request', message } }, '');
    }
    return;
  }
  const failure = (await import('../services/failure.js')).describeFailure(error);
  if (cli.json) cli.print({ error: failure }, '');
  note(`cellwright: ${failure.message}`);
  process.exitCode = EXIT.failed;
});
