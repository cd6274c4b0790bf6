import type { Database, Reader } from '../postgres';
import { alter } from './ddl';

/** The application's views, policies and the like that would go with our schema. */
export async function readDependents(cell: Reader): Promise<string[]> {
  const rows = await cell.rows<{ name: string }>(`
    with ours(refclassid, refobjid) as (
      select tableoid, oid from pg_class where relnamespace = to_regnamespace('cellwright')
      union all select tableoid, oid from pg_proc where pronamespace = to_regnamespace('cellwright')
    )
    select distinct pg_describe_object(classid, objid, 0) as name
    from pg_depend join ours using (refclassid, refobjid), pg_identify_object(classid, objid, 0) dependent
    where deptype = 'n' and identity !~ '(^| (on|for) )cellwright[.]|^cellwright_fence(_truncate|_replica)? on ' order by 1`);
  return rows.map(({ name }) => name);
}

export async function dropSchema(cell: Database): Promise<void> {
  await alter(cell, 'the schema cellwright', (tx) => tx.run('drop schema if exists cellwright cascade'));
}
