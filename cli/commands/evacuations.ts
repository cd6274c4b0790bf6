import type { Page } from '../../api/pages';
import { Refusal } from '../../domain/errors';
import {
  EVACUATION_DECISION_SUMMARIES,
  EVACUATION_DECISIONS,
  type Evacuation,
  type EvacuationStatus,
} from '../../domain/evacuation';
import { path, type ApiClient } from '../client';
import { wholeNumber, type Cli } from '../context';
import { describeCounts, describeEvacuation } from '../describe/evacuation';
import { ask, follow, poll, requireWorkflow } from '../follow';
import { columns, EXIT, note } from '../output';
import { withMoveOptions } from './moves';

function escalatedMoves({ moving }: Evacuation): string[] {
  return moving.filter(({ status }) => status === 'escalated').map(({ id }) => id);
}

/** Puts the evacuation's question to the operator, and returns whether they are still there. */
async function consult(api: ApiClient, evacuation: Evacuation): Promise<boolean> {
  const [moveId] = escalatedMoves(evacuation);
  if (moveId) return (await follow(api, moveId, true)).finishedAt !== null;
  note(describeEvacuation(evacuation));
  const where = path`/evacuations/${evacuation.id}`;
  const decision = await ask(api, where, evacuation.status, [...EVACUATION_DECISIONS]);
  if (decision === 'left') return false;
  if (decision) await api.post(`${where}/${decision}`).catch((error: Error) => note(error.message));
  return true;
}

/** Follows an evacuation until it ends, or needs an operator and there is none at the terminal. */
async function conclude(
  cli: Cli,
  api: ApiClient,
  id: string,
  wanted: EvacuationStatus = 'done',
): Promise<void> {
  let shown: string | undefined;
  for await (const evacuation of poll<Evacuation>(api, path`/evacuations/${id}`)) {
    requireWorkflow(evacuation);
    const { status, error } = evacuation;
    const waiting = status === 'awaiting_approval' || status === 'escalated';
    if (evacuation.finishedAt || (waiting && !(cli.interactive && (await consult(api, evacuation))))) {
      cli.print(evacuation, describeEvacuation(evacuation));
      if (status === 'awaiting_approval')
        note(`Waiting for an operator: cellwright evacuations approve|abort ${id}`);
      for (const moveId of escalatedMoves(evacuation))
        note(`Waiting for an operator: cellwright moves wait|kill|abort ${moveId}`);
      process.exitCode = waiting ? EXIT.waiting : status === wanted ? EXIT.done : EXIT.failed;
      return;
    }
    const line = `${status}: ${describeCounts(evacuation)}${error ? `\n  ${error.message}` : ''}`;
    if (line !== shown) note((shown = line));
  }
}

/** The id given, or else that of the only evacuation that `query` finds. */
async function chosen(api: ApiClient, id: string | undefined, query: string): Promise<string> {
  if (id) return id;
  const { items } = await api.get<Page<Evacuation>>(`/evacuations?${query}`);
  if (items.length === 1) return items[0]!.id;
  throw new Refusal(
    'operation_not_found',
    `${items.length} evacuations fit; see cellwright evacuations list.`,
  );
}

export function addEvacuationCommands(cli: Cli): void {
  withMoveOptions(cli.program.command('evacuate'))
    .description('move every organization of a cell, or those named, and follow the moves')
    .argument('<cell>', 'the cell to leave')
    .argument('[id...]', 'by default, all its organizations')
    .option('--concurrency <n>', 'moves at once (default: 4)', wholeNumber)
    .option('--max-failures <n>', 'start no more once this many have failed (default: 3)', wholeNumber)
    .option('--dry-run', "run each move's dry run, and change nothing")
    .option('--auto-approve', 'start without showing the plan first')
    .action(async (from: string, ids: string[], { rate, ...options }: { rate?: number }) => {
      const api = await cli.api();
      const organizationIds = ids.length > 0 ? ids : undefined;
      const { id } = await api.post<Evacuation>('/evacuations', {
        from,
        organizationIds,
        rowsPerSecond: rate,
        ...options,
      });
      note(`evacuation ${id}`);
      await conclude(cli, api, id);
    });

  const evacuations = cli.program.command('evacuations').description('supervise evacuations');

  evacuations
    .command('list')
    .description('list evacuations, newest first')
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async ({ cursor }: { cursor?: string }) => {
      const api = await cli.api();
      const page = await api.get<Page<Evacuation>>(
        cursor ? path`/evacuations?cursor=${cursor}` : '/evacuations',
      );
      const rows = page.items.map((it) => [it.id, it.from, it.to, it.status, describeCounts(it)]);
      cli.print(page, columns([['ID', 'FROM', 'TO', 'STATUS', 'ORGANIZATIONS'], ...rows]));
      if (page.nextCursor) note(`There are more: --cursor ${page.nextCursor}`);
    });

  evacuations
    .command('show')
    .description('show an evacuation')
    .argument('[evacuation-id]', 'by default, the newest')
    .option('--follow', 'follow it, and exit as evacuate does')
    .action(async (given: string | undefined, options: { follow?: boolean }) => {
      const api = await cli.api();
      const id = await chosen(api, given, 'limit=1');
      if (options.follow) return conclude(cli, api, id);
      const evacuation = await api.get<Evacuation>(path`/evacuations/${id}`);
      cli.print(evacuation, describeEvacuation(evacuation));
    });

  for (const decision of EVACUATION_DECISIONS) {
    evacuations
      .command(decision)
      .description(EVACUATION_DECISION_SUMMARIES[decision].toLowerCase())
      .argument('[evacuation-id]', 'by default, the only one under way')
      .action(async (given?: string) => {
        const api = await cli.api();
        const id = await chosen(api, given, 'unfinished=true');
        await api.post(path`/evacuations/${id}/${decision}`);
        await conclude(cli, api, id, decision === 'abort' ? 'aborted' : 'done');
      });
  }
}
