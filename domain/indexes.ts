import type { Link, Schema, TenantTable } from './schema';

/** Ownership columns that no index leads with, so that finding one organization's rows reads everybody's. */
export function missingIndexes({ tables }: Schema): string[] {
  return tables.flatMap((table) =>
    table.links
      .filter((link) => !isIndexed(table, link))
      .map(({ columns, when }) => {
        const list = [...(when ? [when.column] : []), ...columns].map(({ sql }) => sql).join(', ');
        const remedy = table.partitioned
          ? `run CREATE INDEX CONCURRENTLY on each partition, then: CREATE INDEX ON ${table.sql} (${list});`
          : `run: CREATE INDEX CONCURRENTLY ON ${table.sql} (${list});`;
        return `${table.sql} has no index on ${list}, so a move reads all of it; ${remedy}`;
      }),
  );
}

function isIndexed({ indexes }: TenantTable, { columns, when }: Link): boolean {
  return indexes.some((index) => {
    const leading = index.columns.find((name) => name !== when?.column.name);
    return columns.some(({ name }) => name === leading);
  });
}
