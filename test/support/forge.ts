// A small schema that most tests share, and ways to look at it that owe nothing to the product's own SQL.
import { fixture, type CellName, type Deployment } from './deployment';

export const forge = { schema: fixture('forge.sql'), tenancy: fixture('forge.yml') };

let lastId = 0;

/** Seeds and adopts an organization: one project, and for each issue a note with a reaction. */
export async function addOrganization(
  deployment: Deployment,
  { issues = 5, cell = 'eu-1' as CellName, adopt = true } = {},
) {
  const id = String(++lastId);
  await deployment.sql(
    cell,
    `insert into organizations values (${id}, 'organization ${id}');
     with p as (insert into projects (organization_id, name) values (${id}, 'first') returning id),
       i as (insert into issues (organization_id, project_id, title)
         select ${id}, p.id, 'issue ' || n from p, generate_series(1, ${issues}) n returning id),
       n as (insert into notes (issue_id, body) select id, 'note on ' || id from i returning id)
     insert into reactions select id, 'up' from n`,
  );
  if (adopt) await deployment.ok('adopt', '--cell', cell, id);
  return id;
}

/** Every row of an organization in one cell, as sorted text. */
export async function rowsOf(deployment: Deployment, cell: CellName, id: string): Promise<string[]> {
  const rows = await deployment.sql(
    cell,
    `select 'organizations' || o::text as row from organizations o where id = $1
     union all select 'projects' || p::text from projects p where organization_id = $1
     union all select 'issues' || i::text from issues i where organization_id = $1
     union all select 'notes' || n::text from notes n join issues i on i.id = issue_id where organization_id = $1
     union all select 'reactions' || r::text from reactions r join notes n on n.id = note_id
       join issues i on i.id = issue_id where organization_id = $1`,
    [id],
  );
  return rows.map(({ row }) => row as string).sort();
}

/** Rows whose parent is missing, which no owner's listing would show. */
export async function countOrphans(deployment: Deployment, cell: CellName): Promise<number> {
  const [row] = await deployment.sql(
    cell,
    `select (select count(*) from notes where not exists (select from issues where id = issue_id))
       + (select count(*) from reactions where not exists (select from notes where id = note_id)) as orphans`,
  );
  return Number(row!.orphans);
}

/** Tries a write, and returns `written` or the SQLSTATE that refused it. */
export function tryWrite(deployment: Deployment, cell: CellName, id: string): Promise<string> {
  return deployment.sql(cell, `insert into projects (organization_id, name) values ($1, 'probe')`, [id]).then(
    () => 'written',
    (error) => error.code,
  );
}
