import { describeBlocker } from '../domain/drain';
import type { Tally } from '../domain/erasure';
import type { Operation } from '../domain/operation';
import { columns, count } from './output';

type Fact = [string, string | null | false];

function factsOf(operation: Operation): Fact[] {
  switch (operation.kind) {
    case 'freeze':
      return [['reason', operation.reason]];
    case 'erasure':
      return operation.obstacles.map((obstacle) => ['obstacle', obstacle]);
    case 'move':
      return [
        ['cells', `${operation.from} to ${operation.to}`],
        ['rows', count(operation.rows)],
        ['pause', operation.pauseMs !== null && `${count(operation.pauseMs)} ms`],
        ['source copy', operation.sourceCopy],
      ];
  }
}

export function describe(operation: Operation): string {
  const { id, organizationId, status, blockers, error } = operation;
  const facts: Fact[] = [
    [operation.kind, id],
    ['organization', organizationId],
    [
      'status',
      'dryRun' in operation && operation.dryRun ? `${status} (dry run; nothing was changed)` : status,
    ],
    ...factsOf(operation),
    ...blockers.map((blocker): Fact => ['blocker', describeBlocker(blocker)]),
  ];
  const tally = operation.kind === 'erasure' && (operation.receipt ?? operation.plan);
  const known = facts.filter((fact): fact is [string, string] => !!fact[1]);
  return [columns(known), tally && describeTally(tally), error?.message].filter(Boolean).join('\n');
}

export function describeTally({ cells, rows, jobs, users }: Tally): string {
  const tables = Object.entries(cells).flatMap(([cell, counts]) =>
    Object.entries(counts).map(([table, amount]) => [`  ${cell}`, table, count(amount)]),
  );
  return [`${count(rows)} rows, ${count(jobs)} jobs, ${count(users)} users`, columns(tables)]
    .join('\n')
    .trimEnd();
}
