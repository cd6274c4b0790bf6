import { NAMED_PER_KIND, type BlockerKind, type Reading } from '../../domain/blockers';
import { quoteName, type Reader } from '../postgres';

/** A table as a configuration names it. */
export function tableNamed(name: string): string {
  return name
    .split('.')
    .map((part) => quoteName(part.replace(/^"(.*)"$/, '$1')))
    .join('.');
}

export function ageOf(row: string, since: string | undefined): string {
  return since
    ? `round(extract(epoch from now() - ${row}.${quoteName(since)}) * 1000)::float8`
    : 'null::float8';
}

/** Reads blockers of one kind from a query for their `worker`, `id` and `age`. */
export async function sight(
  cell: Reader,
  kind: BlockerKind,
  query: string,
  values: unknown[] = [],
): Promise<Reading> {
  const rows = await cell.rows<{ worker: string; id: string; age: number | null; total: number }>(
    `select worker::text, id::text, age, count(*) over ()::int as total from (${query}) found
     order by age desc nulls last limit ${NAMED_PER_KIND}`,
    values,
  );
  return {
    blockers: rows.map(({ worker, id, age }) => ({ kind, worker, id, ageMs: age ?? undefined })),
    counts: rows[0] ? { [kind]: rows[0].total } : {},
    deadJobs: 0,
  };
}
