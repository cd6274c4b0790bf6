import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { readFingerprint } from '../../db/cell/catalog';
import type { Route } from '../../db/cell/move/transfer';
import { yieldingToDdl } from '../../db/cell/sessions';
import type { MoveRecord } from '../../db/control/operations';
import { Refusal } from '../../domain/errors';
import type { Schema } from '../../domain/schema';
import { loadSchema } from '../../services/checks';
import { describeFailure } from '../../services/failure';
import { workIn, type Attempt } from '../attempt';

export type MoveAttempt = Attempt<MoveRecord>;

// Keeps the catalog from being read inside the pause. The fingerprints show if an entry has gone stale.
const schemas = new LRUCache<string, Schema>({ max: 50 });

export async function loadSourceSchema({ platform, operation }: MoveAttempt): Promise<Schema> {
  const schema = await loadSchema(platform, platform.cell(operation.source));
  schemas.set(operation.id, schema);
  return schema;
}

export function readFingerprints({ platform, operation }: MoveAttempt): Promise<string[]> {
  return Promise.all(
    [operation.source, operation.destination].map((name) => readFingerprint(platform.cell(name).db)),
  );
}

export async function requireSameSchema(attempt: MoveAttempt): Promise<void> {
  const { source, destination, fingerprints } = attempt.operation;
  const now = await readFingerprints(attempt);
  const changed = [source, destination].find((_, index) => now[index] !== fingerprints?.[index]);
  if (!changed) return;
  throw new Refusal(
    'schema_changed',
    `Tables, partitions or triggers changed in cell ${changed} during the move. Run cellwright install, then move again.`,
  );
}

/** Works on both ends of a move. If that fails because of a schema change, says so instead. */
export async function onRoute<T>(attempt: MoveAttempt, work: (route: Route) => Promise<T>): Promise<T> {
  const { operation } = attempt;
  try {
    const schema = schemas.get(operation.id) ?? (await loadSourceSchema(attempt));
    const [source, destination] = [workIn(attempt, operation.source), workIn(attempt, operation.destination)];
    const route = { organizationId: operation.organizationId, schema, source, destination };
    return await yieldingToDdl([source, destination], () => work(route));
  } catch (error) {
    if (!['unavailable', 'operation_ended'].includes(describeFailure(error).code))
      await requireSameSchema(attempt);
    throw error;
  }
}

/** Bulk work takes several connections. Taking turns leaves enough for the moves that are in their pause. */
export const inTurn = pLimit(3);
