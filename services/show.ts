// Stored records as the API and notices give them out.
import type { EvacuationRecord } from '../db/control/evacuations';
import { listEvacuees, tallyEvacuees, type EvacueeRecord } from '../db/control/evacuees';
import { evacuationMoves, type OperationRecord } from '../db/control/operations';
import type { OrganizationRecord } from '../db/control/organizations';
import type { Reader } from '../db/postgres';
import { evacuationWorkflowId, MOST_NAMED, type Evacuation, type Evacuee } from '../domain/evacuation';
import { workflowIdOf, type Move, type Operation } from '../domain/operation';
import type { Organization } from '../domain/organization';

/** Its own people learn neither why it is held nor where it lives. */
export function showOrganization(record: OrganizationRecord, toAdmin: boolean): Organization {
  const { id, name, path, state, cell, epoch, isolated, holds, metadata, softDeletedAt, createdAt } = record;
  return {
    id,
    name,
    path,
    state,
    ...(toAdmin && { cell, epoch, holds }),
    isolated,
    isolationDesired: record.isolationDesired,
    lastError: toAdmin || state === 'confirmed' ? (metadata.last_error ?? null) : null,
    softDeletedAt: softDeletedAt && new Date(softDeletedAt).toISOString(),
    createdAt: createdAt.toISOString(),
  };
}

export function showOperation(record: OperationRecord): Operation {
  const { id, organizationId, status, step, blockers } = record;
  const common = {
    id,
    organizationId,
    status,
    step,
    blockers,
    error: record.trouble ?? record.cause,
    workflowId: workflowIdOf(record),
    createdAt: record.createdAt.toISOString(),
    finishedAt: record.finishedAt?.toISOString() ?? null,
  };
  if (record.kind === 'freeze') return { ...common, kind: 'freeze', reason: record.options.reason };

  if (record.kind === 'isolation') {
    const { plan = null, obstacles = [] } = record.findings;
    return { ...common, kind: 'isolation', dryRun: record.options.dryRun, plan, obstacles };
  }

  const { options, rows, totalRows } = record;
  if (record.kind === 'erasure') {
    const { plan = null, obstacles = [], receipt = null } = record.findings;
    return { ...common, kind: 'erasure', dryRun: options.dryRun, rows, totalRows, plan, obstacles, receipt };
  }

  const { source: from, destination: to, frozenMs: pauseMs } = record;
  const moved = record.outcome === 'committed' && !options.dryRun;
  const sourceCopy = moved ? (record.purged ? 'purged' : 'kept') : null;
  return { ...common, kind: 'move', from, to, dryRun: options.dryRun, rows, totalRows, pauseMs, sourceCopy };
}

export function showEvacuee({ position: _position, ...evacuee }: EvacueeRecord): Evacuee {
  return evacuee;
}

export async function showEvacuation(control: Reader, record: EvacuationRecord): Promise<Evacuation> {
  const { id, status, options, remaining, decisions } = record;
  return {
    id,
    from: record.source,
    to: record.destination,
    status,
    dryRun: options.move.dryRun,
    concurrency: options.concurrency,
    maxFailures: options.maxFailures ?? null,
    ...(await tallyEvacuees(control, id)),
    moving: (await evacuationMoves(control, id)).map((move) => showOperation(move) as Move),
    failed: (await listEvacuees(control, id, { state: 'failed', limit: MOST_NAMED })).map(showEvacuee),
    skipped: (await listEvacuees(control, id, { state: 'skipped', limit: MOST_NAMED })).map(showEvacuee),
    remaining,
    decisions,
    error: record.trouble ?? record.cause,
    workflowId: evacuationWorkflowId(id),
    createdAt: record.createdAt.toISOString(),
    finishedAt: record.finishedAt?.toISOString() ?? null,
  };
}
