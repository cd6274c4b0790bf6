import { describeBlocker } from '../../domain/drain';
import type { Evacuation, Sample } from '../../domain/evacuation';
import { columns, count, factSheet, type Fact } from '../output';

export function describeCounts({ counts, dryRun }: Evacuation): string {
  const labels = { moved: dryRun ? 'would move' : 'moved', pending: 'to move' } as Record<string, string>;
  const parts = Object.entries(counts).filter(([, amount]) => amount > 0);
  return parts.map(([state, amount]) => `${count(amount)} ${labels[state] ?? state}`).join(', ') || 'none';
}

function describeSample({ count: all, ids }: Sample): string {
  return all === 0 ? 'none' : `${count(all)}: ${ids.join(', ')}${all > ids.length ? ', …' : ''}`;
}

export function describeEvacuation(evacuation: Evacuation): string {
  const { id, status, counts, remaining, longestPauseMs, failed, skipped } = evacuation;
  const left = evacuation.finishedAt && !evacuation.dryRun ? remaining : null;
  const unnamed = counts.failed + counts.skipped - failed.length - skipped.length;
  const obstacles = Object.entries(evacuation.obstacles).map(([kind, amount]) => `${count(amount)} ${kind}`);
  const facts: Fact[] = [
    ['evacuation', id],
    ['status', evacuation.dryRun ? `${status} (dry run; nothing was changed)` : status],
    ['cells', `${evacuation.from} to ${evacuation.to}`],
    ['organizations', describeCounts(evacuation)],
    ['skipped as', obstacles.join(', ')],
    ['longest pause', longestPauseMs !== null && `${count(longestPauseMs)} ms`],
    ['still in the cell', left && describeSample(left.organizations)],
    ['never adopted', remaining && describeSample(remaining.unadopted)],
    ['source copies', left && `${count(left.sourceCopies)} not yet purged`],
  ];
  const organizations = [
    ...evacuation.moving.map(({ id: moveId, organizationId, status: state, blockers, error }) => [
      `  ${organizationId}`,
      state,
      [`move ${moveId}`, ...blockers.map(describeBlocker), error?.message].filter(Boolean).join('; '),
    ]),
    ...[...failed, ...skipped].map(({ organizationId, state, why }) => [`  ${organizationId}`, state, why]),
  ];
  return [
    factSheet(facts),
    columns(organizations),
    unnamed > 0 && `  and ${count(unnamed)} more: GET /v1/evacuations/${id}/organizations`,
    evacuation.error?.message,
  ]
    .filter(Boolean)
    .join('\n');
}
