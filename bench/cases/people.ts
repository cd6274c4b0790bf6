// Times access checks and billable counts through the HTTP API.
import { count } from '../../cli/output';
import { caller, growth, latencies } from '../growth';
import { sql } from '../data';
import type { Lab } from '../lab';
import { median, quantile, repeat } from '../measure';
import { launch } from '../product';
import type { Row } from '../report';

const USUAL = { users: 10_000, resources: 1000 };
const DEPTH = 20;
const FEW = 20;

// Under the top-level group 1 hang chains of groups, each with a project at its end. Every tenth is under group 2.
const seed = (users: number, resources: number): string => `
  select setseed(0.5);
  insert into control.resources (id, organization_id, kind, parent_id, ancestry, name, path)
  select id, '1', case when cardinality(ancestry) = ${DEPTH} then 'project' else 'group' end,
    ancestry[cardinality(ancestry) - 1], ancestry, 'r' || id, 'r' || id
  from generate_series(1, ${resources}) id, lateral (
    select case when id <= 2 then array[id] else (case when (id - 3) / ${DEPTH - 1} % 10 = 0 then 2 else 1 end)
      || array(select generate_series(id - (id - 3) % ${DEPTH - 1}, id)) end as ancestry) line;

  insert into control.users (username, home_organization_id, state)
  select 'u' || n, '1', case when n % 50 = 0 then 'blocked' else 'active' end from generate_series(1, ${users}) n;
  insert into control.organization_users (organization_id, user_id, role) select '1', id, 'member' from control.users;
  insert into control.memberships (resource_id, user_id, organization_id, role)
  select 1 + floor(random() * ${resources}), id, '1', 10 * (1 + floor(random() * 4))
  from control.users, generate_series(1, 3) on conflict do nothing;
  insert into control.shares (resource_id, group_id, max_role)
  select 3 + floor(random() * ${resources - 2}), id, 30 from control.resources
  where ancestry[1] = 2 and kind = 'group' order by id limit ${(resources * 9) / 100};

  insert into control.organization_users (organization_id, user_id, role)
  select '2', id, 'member' from control.users where id <= ${FEW};
  insert into control.resources (id, organization_id, kind, ancestry, name, path)
  values (${resources + 1}, '2', 'group', array[${resources + 1}], 'small', 'small');
  insert into control.memberships (resource_id, user_id, organization_id, role)
  select ${resources + 1}, user_id, '2', 30 from control.organization_users where organization_id = '2';
  update control.organizations set plan = 'ultimate'`;

export function people(lab: Lab): Promise<Row[]> {
  return growth(lab, async (times) => {
    const users = lab.scaled(USUAL.users * times);
    const resources = USUAL.resources * times;
    const product = await launch(lab, await lab.cells(lab.data(0.01)));
    await sql(product.controlUrl, seed(users, resources));
    await sql(product.controlUrl, 'vacuum analyze');
    const call = caller(lab, product);

    // A different user each time, on a project at the full depth.
    const projects = Math.floor((resources - 2) / (DEPTH - 1));
    const checks = await latencies(lab, (turn) =>
      call('/v1/organizations/1/access', {
        userId: 1 + ((turn * 7919) % users),
        resourceId: 2 + (DEPTH - 1) * (1 + (turn % projects)),
        action: 'read',
      }),
    );
    const billable = async (id: number, query = ''): Promise<number> =>
      median(await repeat(lab.settings.runs, () => call(`/v1/organizations/${id}/billable${query}`)));
    const size = `${count(USUAL.users)} users and ${count(USUAL.resources)} resources, ${DEPTH} deep`;
    return [
      [`Access check, ${size}, median`, median(checks)],
      ['Access check, p99', quantile(checks, 0.99)],
      ['Billable count, top-level group', await billable(1, '?groupId=1')],
      ['Billable count, licence', await billable(1)],
      [`Billable count, a neighbour of ${FEW} users`, await billable(2)],
    ];
  });
}
