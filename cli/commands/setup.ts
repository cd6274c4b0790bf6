import type { Command } from 'commander';
import type { Cli } from '../context';
import { count, EXIT, note } from '../output';
import type { InferOptions } from '../setup/infer';

export function addSetupCommands(cli: Cli): void {
  const { program } = cli;

  program
    .command('demo')
    .description('move an organization under load on a throwaway local stack, then exit')
    .action(async () => {
      process.exitCode = await (await import('../demo/demo.js')).runDemo({ json: cli.json });
    });

  program
    .command('dev')
    .description('run the local stack, the service and the example, keeping their data')
    .action(async () => (await import('../demo/dev.js')).runDev());

  program
    .command('infer')
    .description("draft a tenancy map from a database's catalog; needs no configuration")
    .requiredOption('--database <url>', 'a cell, which is only read')
    .requiredOption('--root <table>', 'the table with one row for each organization')
    .option('--key <column>', "the root's column with the organization's id; by default, its primary key")
    .option('--gitlab-docs <directory>', "take sharding keys from GitLab's db/docs")
    .action(async (options: InferOptions, command: Command) => {
      // Not left to the parser, whose message would repeat the password.
      if (!/^postgres(ql)?:\/\//.test(options.database))
        command.error('error: --database must be a postgres:// URL');
      const { infer, toYaml } = await import('../setup/infer.js');
      const draft = await infer(options);
      const { root, guesses } = draft;
      const tables = Object.fromEntries(guesses.map(({ table, entry }) => [table, entry]));
      const undecided = guesses.filter(({ entry }) => entry === 'undecided').map(({ table }) => table);
      cli.print({ map: { root, tables }, undecided, guesses }, toYaml(draft));
      note(`${count(guesses.length + 1)} tables, ${count(undecided.length)} undecided.`);
      note('Review the map and replace each "undecided", then run cellwright install --dry-run.');
    });

  program
    .command('install')
    .description('migrate the control database and fit every cell; repeat after a schema migration')
    .option('--dry-run', "print the SQL for the application's tables and sequences, and change nothing")
    .action(({ dryRun }: { dryRun?: boolean }) =>
      cli.withPlatform(async (platform) => {
        const { install, planInstall } = await import('../setup/install.js');
        if (dryRun) {
          const plan = await planInstall(platform);
          const sql = plan.flatMap(({ cell, statements }) => [
            `-- ${cell}`,
            ...statements.map((it) => `${it};`),
          ]);
          return cli.print({ cells: plan }, sql.join('\n'));
        }
        const result = await install(platform);
        result.warnings.forEach(note);
        cli.print(
          result,
          result.cells
            .map((it) => `${it.name}: ${it.tables} tables fenced, ${it.changed} changed`)
            .join('\n'),
        );
      }),
    );

  program
    .command('check')
    .description('diagnose the map, every cell and what they connect to; changes nothing')
    .action(() =>
      cli.withPlatform(async (platform) => {
        const { errors, warnings } = await (await import('../setup/check.js')).check(platform);
        const lines = [...errors.map((it) => `error: ${it}`), ...warnings.map((it) => `warning: ${it}`)];
        cli.print({ errors, warnings }, lines.join('\n') || 'No problems found.');
        if (errors.length > 0) process.exitCode = EXIT.failed;
      }),
    );

  program
    .command('uninstall')
    .description("remove the triggers and Cellwright's schema from every cell; data and id ranges stay")
    .action(() =>
      cli.withPlatform(async (platform) => {
        const cells = await (await import('../setup/uninstall.js')).uninstall(platform);
        cli.print({ cells }, cells.map((it) => `${it.name}: ${it.tables} tables unfenced`).join('\n'));
      }),
    );

  program
    .command('adopt')
    .description("register a cell's existing tenants as active organizations")
    .argument('[id...]', 'the tenants to adopt; by default, all')
    .requiredOption('--cell <cell>', 'the cell that holds them')
    .action((ids: string[], { cell }: { cell: string }) =>
      cli.withPlatform(async (platform) => {
        const result = await (await import('../setup/adopt.js')).adopt(platform, cell, ids);
        const { adopted, alreadyKnown, notIsolated } = result;
        const tangled =
          notIsolated.length > 0 ? `\nNot isolated, so not movable: ${notIsolated.join(', ')}` : '';
        cli.print(
          result,
          `${cell}: ${count(adopted)} adopted, ${count(alreadyKnown)} already known${tangled}`,
        );
      }),
    );

  for (const [name, description] of [
    ['serve', 'run the API and a worker'],
    ['api', 'run only the API'],
    ['worker', 'run only a worker'],
  ] as const) {
    program
      .command(name)
      .description(description)
      .action(() =>
        cli.withPlatform(async (platform) => (await import('../setup/serve.js')).serve(platform, name)),
      );
  }
}
