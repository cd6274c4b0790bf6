import { randomUUID } from 'node:crypto';
import { useDeployment } from '../support/deployment';
import { addOrganization, forge } from '../support/forge';
import { until } from '../support/servers';
import { addUser } from '../support/users';

export const code = async (answer) => (await answer).body.code;

/** Organizations that are not isolated, each with an owner. A note has an author. */
export function useScene(count: number) {
  const deployment = useDeployment({
    schema: `${forge.schema}; alter table notes add author_id bigint`,
    tenancy: forge.tenancy.replace(
      'table: public.issues } }',
      'table: public.issues }, authors: [author_id] }',
    ),
  });
  const ids: string[] = [];
  beforeAll(async () => {
    while (ids.length < count) ids.push(await addOrganization(deployment, { adopt: false }));
    await deployment.ok('adopt', '--cell', 'eu-1');
    await deployment.sql('control', 'update control.organizations set isolated = false');
  });

  async function take() {
    const id = ids.shift()!;
    const url = `/v1/organizations/${id}`;
    const at = (resource) => `${url}/resources/${resource.id}`;
    return {
      id,
      url,
      at,
      owner: await addUser(deployment, id, { role: 'owner' }),
      create: (kind, parent?, more = {}) =>
        deployment.post(`${url}/resources`, { kind, parentId: parent?.id, path: randomUUID(), ...more }),
      grant: (resource, user, grant) => deployment.api('PUT', `${at(resource)}/members/${user.id}`, grant),
      check: (user, resource, action = 'read') =>
        deployment.post(`${url}/access`, { userId: user?.id ?? null, resourceId: resource?.id, action }),
      isolate: () =>
        deployment.sql('control', 'update control.organizations set isolated = true where id = $1', [id]),
    };
  }
  const gone = (path) =>
    until(async () => (await deployment.api('GET', path)).status === 404, `${path} to go`);
  return { deployment, take, gone };
}
