import { escapeIdentifier, type Pool } from 'pg';

/**
 * A SQL condition: the organization that `expression` names is active in this cell. One that was never
 * adopted is, and so is null. The expression is SQL, such as `p.organization_id` or `$1`, never user input.
 */
export function activeScope(expression: string): string {
  // The column is renamed so that it cannot capture a bare `id` in the expression.
  return `not exists (select from cellwright.inactive_organizations cellwright_inactive (cellwright_id)
    where cellwright_id = (${expression})::text)`;
}

export async function isActive(pool: Pool, id: string): Promise<boolean> {
  return (await pool.query(`select where ${activeScope('$1')}`, [id])).rowCount === 1;
}

/** The root table and its key, as the tenancy map names them. */
export interface Root {
  table: string;
  key: string;
}

export function quoteTable(name: string): string {
  return name.split('.').map(escapeIdentifier).join('.');
}

const PAGE = 1000;

/** Every id in the root table. It holds no connection or snapshot between pages. */
export async function* organizationIds(pool: Pool, root: Root): AsyncGenerator<string> {
  const key = `r.${escapeIdentifier(root.key)}`;
  let after: string[] = [];
  do {
    const { rows } = await pool.query<{ id: string }>(
      `select ${key}::text as id from ${quoteTable(root.table)} r
       where ${key} ${after.length > 0 ? '> $1' : 'is not null'} order by ${key} limit ${PAGE}`,
      after,
    );
    const ids = rows.map((row) => row.id);
    yield* ids;
    after = ids.slice(PAGE - 1);
  } while (after.length > 0);
}
