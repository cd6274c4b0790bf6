// Times access checks and billable counts through the HTTP API, on a large directory.
import { Client } from 'undici';
import { count } from '../../cli/output';
import { sql } from '../data';
import type { Lab } from '../lab';
import { median, quantile, repeat, timed } from '../measure';
import { launch } from '../product';
import { duration, type Row } from '../report';

const USERS = 100_000;
const RESOURCES = 10_000;
const DEPTH = 20;
const WARM_UP = 500;
const CHECKS = 3000;

// Under the top-level group 1 hang chains of groups, each with a project at its end. Every tenth is under group 2.
const seed = (users: number): string => `
  select setseed(0.5);
  insert into control.resources (id, organization_id, kind, parent_id, ancestry, name, path)
  select id, '1', case when cardinality(ancestry) = ${DEPTH} then 'project' else 'group' end,
    ancestry[cardinality(ancestry) - 1], ancestry, 'r' || id, 'r' || id
  from generate_series(1, ${RESOURCES}) id, lateral (
    select case when id <= 2 then array[id] else (case when (id - 3) / ${DEPTH - 1} % 10 = 0 then 2 else 1 end)
      || array(select generate_series(id - (id - 3) % ${DEPTH - 1}, id)) end as ancestry) line;

  insert into control.users (username, home_organization_id, state)
  select 'u' || n, '1', case when n % 50 = 0 then 'blocked' else 'active' end from generate_series(1, ${users}) n;
  insert into control.organization_users (organization_id, user_id, role) select '1', id, 'member' from control.users;
  insert into control.memberships (resource_id, user_id, organization_id, role)
  select 1 + floor(random() * ${RESOURCES}), id, '1', 10 * (1 + floor(random() * 4))
  from control.users, generate_series(1, 3) on conflict do nothing;
  insert into control.shares (resource_id, group_id, max_role)
  select 3 + floor(random() * ${RESOURCES - 2}), id, 30 from control.resources
  where ancestry[1] = 2 and kind = 'group' order by id limit 900;
  update control.organizations set plan = 'ultimate'`;

export async function people(lab: Lab): Promise<Row[]> {
  const users = lab.scaled(USERS);
  const { apiUrl, token, controlUrl } = await launch(lab, await lab.cells(lab.data(0.01)));
  await sql(controlUrl, seed(users));
  await sql(controlUrl, 'vacuum analyze');

  const client = new Client(apiUrl);
  lab.defer(() => client.close());
  const call = (path: string, question?: object): Promise<number> =>
    timed(async () => {
      const { statusCode, body } = await client.request({
        method: question ? 'POST' : 'GET',
        path: `/v1/organizations/1/${path}`,
        headers: { authorization: `Bearer ${token}` },
        body: JSON.stringify(question),
      });
      const answer = await body.text();
      if (statusCode !== 200) throw new Error(`${path} answered ${answer}`);
    });

  // A different user each time, on a project at the full depth.
  const projects = Math.floor((RESOURCES - 2) / (DEPTH - 1));
  const all = await repeat(lab.scaled(WARM_UP) + lab.scaled(CHECKS), (turn) =>
    call('access', {
      userId: 1 + ((turn * 7919) % users),
      resourceId: 2 + (DEPTH - 1) * (1 + (turn % projects)),
      action: 'read',
    }),
  );
  const checks = all.slice(lab.scaled(WARM_UP));
  const billable = async (query: string): Promise<string> =>
    duration(median(await repeat(lab.settings.runs, () => call(`billable${query}`))));
  return [
    {
      what: `Access check, ${count(USERS)} users, ${DEPTH} groups deep, median`,
      ours: duration(median(checks)),
    },
    { what: 'Access check, p99', ours: duration(quantile(checks, 0.99)) },
    { what: 'Billable count, top-level group', ours: await billable('?groupId=1') },
    { what: 'Billable count, licence', ours: await billable('') },
  ];
}
