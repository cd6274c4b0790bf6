import { randomUUID } from 'node:crypto';
import type { Deployment } from '../support/deployment';
import { forge } from '../support/forge';
import { until } from '../support/servers';

export const blueprint = {
  schema: forge.schema,
  tenancy: forge.tenancy.replace('projects: { key: organization_id', '$&, blocksDeletion: true'),
  config: { provision: 'insert into organizations (id, name) values (:id, :name)' },
};

export const at = (id: string, rest = '') => `/v1/organizations/${id}${rest && `/${rest}`}`;

export function create(deployment: Deployment, body = {}) {
  return deployment.post('/v1/organizations', { path: `p-${randomUUID()}`, ...body });
}

export function reachState(deployment: Deployment, id: string, state: string) {
  return until(async () => (await deployment.get(at(id))).state === state, `${id} to be ${state}`);
}

export async function createActive(deployment: Deployment, body = {}): Promise<string> {
  const { id } = await create(deployment, { cell: 'eu-1', confirm: true, ...body });
  await reachState(deployment, id, 'active');
  return id;
}

export async function eventsOf(deployment: Deployment, id: string): Promise<string[]> {
  return (await deployment.get(at(id, 'audit-events'))).items.map(({ event }) => event);
}

export function send(deployment: Deployment, id: string, command: string) {
  return deployment.api('POST', at(id, command), command === 'freeze' ? { reason: 'billing' } : {});
}
