import { escapeIdentifier, type Pool } from 'pg';
import { z } from 'zod';
import { activeScope, quoteTable } from './active';

const name = z.string().min(1);
const tableName = name.transform((table) => (table.includes('.') ? table : `public.${table}`));
const column = (byDefault: string): z.ZodPipe<z.ZodDefault<z.ZodString>, z.ZodTransform<string, string>> =>
  name.default(byDefault).transform(escapeIdentifier);

const looseKeysSchema = z.strictObject({
  /** For each child table, the parents that it refers to: GitLab's gitlab_loose_foreign_keys.yml, parsed. */
  children: z.record(
    name,
    z.array(
      z.strictObject({
        table: tableName,
        column: name,
        // Ruby writes a symbol with a colon.
        on_delete: z.enum(['async_delete', 'async_nullify', ':async_delete', ':async_nullify']),
      }),
    ),
  ),
  /** The child tables whose rows belong to no organization. */
  localTables: z.array(tableName).default([]),
  /** Where deleted parents are recorded. The defaults are GitLab's. */
  deletedRecords: z
    .strictObject({
      table: tableName.prefault('loose_foreign_keys_deleted_records'),
      id: column('id'),
      parentTable: column('fully_qualified_table_name'),
      parentKey: column('primary_key_value'),
      status: column('status'),
      consumeAfter: column('consume_after'),
    })
    .prefault({}),
});
export type LooseKeys = z.input<typeof looseKeysSchema>;
type Layout = z.output<typeof looseKeysSchema>['deletedRecords'];

/** One loose foreign key. `table`, `column` and `owner` are SQL, in which the child is called `r`. */
export interface Link {
  parent: string;
  table: string;
  column: string;
  owner: string;
  nullify: boolean;
}

export interface DeletedRecord {
  id: string;
  parentKey: string;
  owner: string | null;
  links: Link[];
}

const PENDING = 1;
const PROCESSED = 2;
const BATCH_ROWS = 1000;
const NOBODY = 'null::text';

/** The SQL for the owner of a tenant table's row `r`, or undefined for any other table. */
async function ownerExpression(pool: Pool, table: string): Promise<string | undefined> {
  const { rows } = await pool.query<{ owner: string | null }>(
    'select cellwright.owner_expression(name) as owner from cellwright.tables where relations[1] = $1::regclass',
    [quoteTable(table)],
  );
  const owner = rows[0]?.owner;
  if (owner === null) throw new Error(`The sharding key of ${table} is gone. Run cellwright install.`);
  return owner;
}

/** Each method is one statement, safe to repeat and to run beside another cleanup. */
export class LooseKeyStore {
  private constructor(
    private readonly pool: Pool,
    private readonly layout: Layout,
    private readonly recordOwner: string,
    private readonly links: Link[],
  ) {}

  static async open(pool: Pool, keys: LooseKeys): Promise<LooseKeyStore> {
    const { children, localTables, deletedRecords } = looseKeysSchema.parse(keys);
    const links: Link[] = [];
    for (const [child, parents] of Object.entries(children)) {
      const table = tableName.parse(child);
      const owner = await ownerExpression(pool, table);
      // It may be a tenant table that is not fenced yet, and then nothing else would protect its rows.
      if (!owner && !localTables.includes(table)) {
        throw new Error(
          `${table} has no sharding key. Map it and run cellwright install, or list it in localTables.`,
        );
      }
      for (const parent of parents) {
        links.push({
          parent: parent.table,
          table: quoteTable(table),
          column: escapeIdentifier(parent.column),
          owner: owner ?? NOBODY,
          nullify: parent.on_delete.endsWith('nullify'),
        });
      }
    }
    const recordOwner = await ownerExpression(pool, deletedRecords.table);
    return new LooseKeyStore(pool, deletedRecords, recordOwner ?? NOBODY, links);
  }

  /** The pending records that have waited longest. One that is a tenant's row waits for its organization. */
  async dueRecords(limit: number): Promise<DeletedRecord[]> {
    const { table, id, parentTable, parentKey, status, consumeAfter } = this.layout;
    const { rows } = await this.pool.query<Omit<DeletedRecord, 'links'> & { parent: string }>(
      `select r.${id}::text as id, r.${parentTable} as parent, r.${parentKey}::text as "parentKey",
              ${this.recordOwner} as owner
       from ${quoteTable(table)} r
       where r.${status} = ${PENDING} and r.${parentTable} = any ($1)
         and (r.${consumeAfter} <= now()) is not false and ${activeScope(this.recordOwner)}
       order by r.${consumeAfter}, r.${id} limit $2`,
      [this.links.map((link) => link.parent), limit],
    );
    return rows.map((row) => ({ ...row, links: this.links.filter((link) => link.parent === row.parent) }));
  }

  /** Returns how many children it deleted or nullified. It passes over those that are locked. */
  async cleanBatch(link: Link, parentKey: string): Promise<number> {
    const change = link.nullify
      ? `update ${link.table} set ${link.column} = null`
      : `delete from ${link.table}`;
    // The array makes it a TID scan. The pair tells partitions apart, whose ctids overlap.
    const { rowCount } = await this.pool.query(
      `with batch as (
         select r.tableoid as part, r.ctid as place from ${link.table} r
         where r.${link.column} = $1 and ${activeScope(link.owner)}
         limit ${BATCH_ROWS} for update of r skip locked
       )
       ${change} where ctid = any (array(select place from batch)) and (tableoid, ctid) in (select * from batch)`,
      [parentKey],
    );
    return rowCount ?? 0;
  }

  async anyChild(link: Link, parentKey: string): Promise<{ owner: string | null } | undefined> {
    const { rows } = await this.pool.query<{ owner: string | null }>(
      `select ${link.owner} as owner from ${link.table} r where r.${link.column} = $1 limit 1`,
      [parentKey],
    );
    return rows[0];
  }

  /** Gives a record another turn in so many seconds, or with null marks it processed. */
  async settle(recordId: string, waitSeconds: number | null): Promise<void> {
    const { table, id, status, consumeAfter } = this.layout;
    const change =
      waitSeconds === null
        ? `${status} = ${PROCESSED}`
        : `${consumeAfter} = now() + make_interval(secs => ${waitSeconds})`;
    await this.pool.query(
      `update ${quoteTable(table)} r set ${change} where r.${id} = $1 and ${activeScope(this.recordOwner)}`,
      [recordId],
    );
  }
}
