// Directories to count in, written straight to the control database so that any state can be had.
import { LEVELS } from '../../domain/people/roles';
import type { Deployment } from '../support/deployment';

let lastId = 1_000_000;

/** Collects rows, and inserts them with `save`. */
export class World {
  organizations = [];
  users = [];
  members = [];
  resources = [];
  customRoles = [];
  memberships = [];
  shares = [];

  organization(plan = 'standard') {
    return add(this.organizations, { id: String(++lastId), plan, state: 4 });
  }

  user(home, { kind = 'human', state = 'active', row = 'active', username = '' } = {}) {
    const id = ++lastId;
    const user = add(this.users, {
      id,
      username: username || `u${id}`,
      kind,
      state,
      home_organization_id: home.id,
    });
    this.join(user, home, row);
    return user;
  }

  join(user, organization, state = 'active', role = 'member') {
    add(this.members, { organization_id: organization.id, user_id: user.id, role, state });
  }

  resource(organization, parent?, kind = 'group', user?) {
    const id = ++lastId;
    return add(this.resources, {
      id,
      organization_id: organization.id,
      kind,
      parent_id: parent?.id ?? null,
      ancestry: [...(parent?.ancestry ?? []), id],
      name: `r${id}`,
      path: `r${id}`,
      user_id: user?.id ?? null,
    });
  }

  /** `exceedsGuest` makes it a custom role. */
  grant(
    user,
    resource,
    role: string,
    { state = 'active', exceedsGuest = undefined as boolean | undefined } = {},
  ) {
    const { organization_id } = resource;
    const custom =
      exceedsGuest === undefined
        ? undefined
        : add(this.customRoles, {
            id: ++lastId,
            organization_id,
            name: `c${lastId}`,
            base_role: LEVELS[role],
            exceeds_guest: exceedsGuest,
          });
    add(this.memberships, {
      resource_id: resource.id,
      user_id: user.id,
      organization_id,
      role: LEVELS[role],
      custom_role_id: custom?.id ?? null,
      state,
    });
  }

  share(resource, group, role: string) {
    add(this.shares, { resource_id: resource.id, group_id: group.id, max_role: LEVELS[role] });
  }

  async save(deployment: Deployment) {
    const tables = {
      organizations: this.organizations,
      routes: this.organizations.map(({ id }) => ({ organization_id: id, cell: 'eu-1' })),
      users: this.users,
      organization_users: this.members,
      resources: this.resources,
      custom_roles: this.customRoles,
      memberships: this.memberships,
      shares: this.shares,
    };
    const inserts = Object.entries(tables)
      .filter(([, rows]) => rows.length > 0)
      .map(([table, rows]) => {
        const columns = Object.keys(rows[0]).join(', ');
        return `insert into control.${table} (${columns}) overriding system value select ${columns}
          from jsonb_populate_recordset(null::control.${table}, $json$${JSON.stringify(rows)}$json$)`;
      });
    await deployment.sql('control', inserts.join(';'));
  }
}

function add<Row>(rows: Row[], row: Row) {
  rows.push(row);
  return row;
}
