import { describeBlocker } from '../../domain/drain';
import type { Tally } from '../../domain/erasure';
import type { IsolationPlan, Listing } from '../../domain/isolation';
import type { Operation } from '../../domain/operation';
import { columns, count, factSheet, type Fact } from '../output';

function listed<Item>(label: string, list: Listing<Item>, show: (item: Item) => string): Fact[] {
  const unnamed = list.count - list.first.length;
  return [
    [label, count(list.count)],
    ...list.first.map((item): Fact => ['', show(item)]),
    ['', unnamed > 0 && `and ${count(unnamed)} more`],
  ];
}

function changesOf({ rehomed, membershipsEnded, outsidersRemoved, sharesRemoved }: IsolationPlan): Fact[] {
  return [
    ...listed('users re-homed', rehomed, ({ userId, from }) => `user ${userId} from organization ${from}`),
    ...listed(
      'memberships ended',
      membershipsEnded,
      (ended) => `user ${ended.userId} in organization ${ended.organizationId}`,
    ),
    ...listed(
      'outsiders removed',
      outsidersRemoved,
      ({ userId, resourceId }) => `user ${userId} from ${resourceId}`,
    ),
    ...listed(
      'shares removed',
      sharesRemoved,
      ({ resourceId, groupId }) => `${resourceId} with group ${groupId}`,
    ),
  ];
}

function factsOf(operation: Operation): Fact[] {
  switch (operation.kind) {
    case 'freeze':
      return [['reason', operation.reason]];
    case 'erasure':
      return operation.obstacles.map((obstacle) => ['obstacle', obstacle]);
    case 'isolation':
      return [
        ...(operation.plan ? changesOf(operation.plan) : []),
        // An isolation that they stopped has them in its error.
        ...(operation.error ? [] : operation.obstacles).map((obstacle): Fact => ['obstacle', obstacle]),
      ];
    case 'move':
      return [
        ['cells', `${operation.from} to ${operation.to}`],
        ['rows', count(operation.rows)],
        ['pause', operation.pauseMs !== null && `${count(operation.pauseMs)} ms`],
        ['source copy', operation.sourceCopy],
        ['', operation.sourceCopy === 'kept' && `to delete it now: cellwright moves purge ${operation.id}`],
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
  return [factSheet(facts), tally && describeTally(tally), error?.message].filter(Boolean).join('\n');
}

export function describeTally({ cells, rows, jobs, users }: Tally): string {
  const tables = Object.entries(cells).flatMap(([cell, counts]) =>
    Object.entries(counts).map(([table, amount]) => [`  ${cell}`, table, count(amount)]),
  );
  return [
    `${count(rows)} rows, ${count(jobs)} jobs, ${count(users)} users of Cellwright's directory`,
    columns(tables),
  ]
    .join('\n')
    .trimEnd();
}
