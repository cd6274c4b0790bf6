import type { Command } from 'commander';
import { z } from 'zod';
import type { Page } from '../../api/pages';
import { durationSchema } from '../../domain/duration';
import { Refusal } from '../../domain/errors';
import { DECISION_SUMMARIES, DECISIONS, type Move, type Operation } from '../../domain/operation';
import { path, type ApiClient } from '../client';
import { checkedBy, wholeNumber, type Cli } from '../context';
import { describe } from '../describe/operation';
import { conclude, poll } from '../follow';
import { columns, count, note } from '../output';

/** The move meant by an id, which may be its organization's. With none, it is the only move that `fits`. */
async function chosen(
  api: ApiClient,
  id: string | undefined,
  query: string,
  fits: (move: Move) => boolean = () => true,
): Promise<string> {
  const filter = id ? path`&organizationId=${id}` : '';
  const [only, ...others] = (await api.get<Page<Move>>(`/moves?${query}${filter}`)).items.filter(fits);
  if (only && others.length === 0) return only.id;
  if (!only && id && z.guid().safeParse(id).success) return id;
  throw new Refusal(
    'operation_not_found',
    `${only ? 'Several moves fit' : 'No move fits'}; see cellwright moves list.`,
  );
}

/** The options that an evacuation passes on to each of its moves. */
export function withMoveOptions(command: Command): Command {
  return command
    .requiredOption('--to <cell>', 'the destination')
    .option('--carry-jobs', 'carry scheduled, retrying and cron jobs over instead of waiting for them')
    .option('--carry-holds', 'move a held organization, and keep its holds')
    .option('--max-pause <duration>', 'abort if writes have been paused this long', checkedBy(durationSchema))
    .option('--rate <rows>', 'the most rows to copy in a second', wholeNumber);
}

export function addMoveCommands(cli: Cli): void {
  withMoveOptions(cli.program.command('move'))
    .description('move an organization to another cell, and follow the move')
    .argument('<id>', "the organization's id")
    .option('--dry-run', 'check and count, and change nothing')
    .option('--auto-approve', 'go on to the pause once the copy is verified')
    .action(async (organizationId: string, { rate, ...options }: { rate?: number }) => {
      const api = await cli.api();
      const { id } = await api.post<Move>('/moves', { organizationId, rowsPerSecond: rate, ...options });
      note(`move ${id}`);
      await conclude(cli, api, id);
    });

  const moves = cli.program.command('moves').description('supervise moves');

  moves
    .command('list')
    .description('list moves, newest first')
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async ({ cursor }: { cursor?: string }) => {
      const page = await (await cli.api()).get<Page<Move>>(cursor ? path`/moves?cursor=${cursor}` : '/moves');
      const rows = page.items.map((it) => [
        it.id,
        it.organizationId,
        it.from,
        it.to,
        it.status,
        count(it.rows),
        it.pauseMs,
      ]);
      cli.print(page, columns([['ID', 'ORGANIZATION', 'FROM', 'TO', 'STATUS', 'ROWS', 'PAUSE MS'], ...rows]));
      if (page.nextCursor) note(`There are more: --cursor ${page.nextCursor}`);
    });

  moves
    .command('show')
    .description('show a move')
    .argument('[id]', 'a move, or its organization; by default, the newest move')
    .action(async (id?: string) => {
      const api = await cli.api();
      const move = await api.get<Operation>(path`/operations/${await chosen(api, id, 'limit=1')}`);
      cli.print(move, describe(move));
    });

  for (const decision of DECISIONS) {
    moves
      .command(decision)
      .description(DECISION_SUMMARIES[decision].toLowerCase())
      .argument('[id]', 'a move, its organization, or a freeze; by default, the only move under way')
      .action(async (given?: string) => {
        const api = await cli.api();
        const id = await chosen(api, given, 'unfinished=true');
        await api.post(path`/operations/${id}/${decision}`);
        await conclude(cli, api, id, decision === 'abort' ? 'aborted' : 'done');
      });
  }

  moves
    .command('purge')
    .description('delete the copy that a move left on its source, now')
    .argument('[id]', 'a move, or its organization; by default, the only move that has a copy')
    .action(async (given?: string) => {
      const api = await cli.api();
      const id = await chosen(api, given, 'limit=1000', (move) => move.sourceCopy === 'kept');
      await api.post(path`/moves/${id}/purge`);
      for await (const move of poll<Operation>(api, path`/operations/${id}`)) {
        if (move.kind === 'move' && move.sourceCopy === 'purged') return cli.print(move, describe(move));
        // That one is from a purge that began by itself, just before this one was ordered.
        if (move.error && move.error.code !== 'purge_postponed')
          throw new Refusal(move.error.code, move.error.message);
      }
    });
}
