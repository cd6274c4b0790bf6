import type { Schema } from '../../domain/schema';
import { exists, type Reader } from '../postgres';

export function maySkipTriggers(cell: Reader): Promise<boolean> {
  return exists(cell, `select where has_parameter_privilege('session_replication_role', 'set')`);
}

/** Whether the role may end the application's transactions, as `kill` asks. */
export function maySignal(cell: Reader): Promise<boolean> {
  return exists(cell, `select where pg_has_role('pg_signal_backend', 'usage')`);
}

/** The GRANT statements that the role needs, beside owning the tenant tables. */
export async function missingGrants(cell: Reader, { tables, shared, catalog }: Schema): Promise<string[]> {
  const parents = new Set(
    [...tables, ...shared].flatMap(({ foreignKeys }) => foreignKeys.map((key) => key.parent)),
  );
  const referenced = catalog.filter(({ sql }) => parents.has(sql));
  const rows = await cell.rows<{ statement: string }>(
    `with needs as (
       select relnamespace, oid, privilege from pg_class join (
         select unnest($1::oid[]), 'SELECT' union select unnest($2::oid[]), 'INSERT'
       ) wanted(oid, privilege) using (oid)
     )
     select format('GRANT %s TO %I', what, current_user) as statement from (
       select format('%s ON %s', privilege, oid::regclass) from needs where not has_table_privilege(oid, privilege)
       union select format('USAGE ON SCHEMA %s', relnamespace::regnamespace) from needs
         where not has_schema_privilege(relnamespace, 'usage')
       union select format('CREATE ON DATABASE %I', current_database())
         where not has_database_privilege(current_database(), 'create')
     ) missing(what) order by 1`,
    [[...tables, ...shared, ...referenced].map(({ oid }) => oid), shared.map(({ oid }) => oid)],
  );
  return rows.map(({ statement }) => statement);
}
