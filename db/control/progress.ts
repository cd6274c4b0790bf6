// What an operation shows of itself while it runs.
import type { Blocker } from '../../domain/blockers';
import type { Failure, Status } from '../../domain/operation';
import type { Reader } from '../postgres';

export interface Progress {
  status?: Status;
  step?: string;
  blockers?: Blocker[];
  rows?: number;
  totalRows?: number;
}

/** For people to read. Nothing is decided by it, so a late report does no harm. */
export async function reportProgress(control: Reader, id: string, progress: Progress): Promise<void> {
  const { status, step, blockers, rows, totalRows } = progress;
  await control.rows(
    `update control.operations set status = coalesce($2, status), step = coalesce($3, step),
       blockers = coalesce($4, blockers), rows = coalesce($5, rows), total_rows = coalesce($6, total_rows), trouble = null
     where id = $1 and outcome is null`,
    [id, status, step, blockers && JSON.stringify(blockers), rows, totalRows],
  );
}

/** An erasure does its work after its outcome is decided. A report without a failure says that it is running. */
export async function reportErasure(
  control: Reader,
  id: string,
  progress: Progress & { failure?: Failure },
): Promise<void> {
  const { step, blockers, rows, failure } = progress;
  await control.rows(
    `update control.operations set status = $2, trouble = $3, step = coalesce($4, step),
       blockers = coalesce($5, blockers), rows = coalesce($6, rows)
     where id = $1 and outcome = 'committed' and finished_at is null`,
    [id, failure ? 'failed' : 'erasing', failure, step, blockers && JSON.stringify(blockers), rows],
  );
}

export async function addRows(control: Reader, id: string, growth: number): Promise<void> {
  await control.rows(
    'update control.operations set rows = rows + $2, total_rows = total_rows + $2 where id = $1',
    [id, growth],
  );
}

export async function reportTrouble(control: Reader, id: string, trouble: Failure | null): Promise<void> {
  await control.rows('update control.operations set trouble = $2 where id = $1', [id, trouble]);
}
