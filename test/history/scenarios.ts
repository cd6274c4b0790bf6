// What to record. A name is a workflow's, and then any variant; its function runs that and returns the workflow id.
import type { Client } from '@temporalio/client';
import { createActive } from '../lifecycle/scene';
import { anchorOf, draftFor, NAMESPACES } from '../registry/support';
import type { Deployment } from '../support/deployment';
import { addOrganization } from '../support/forge';
import { until } from '../support/servers';
import { addUser } from '../support/users';
import { lifecycleIdOf, runsOf } from './histories';

async function firstOf(deployment: Deployment, temporal: Client, type: string) {
  return (await until(async () => (await runsOf(deployment, temporal, type))[0])).workflowId;
}

async function answerMove(deployment: Deployment, decision: string) {
  const move = await deployment.startMove(await addOrganization(deployment));
  await deployment.reach(move, 'awaiting_approval');
  await deployment.post(`/v1/moves/${move.id}/${decision}`);
  return deployment.ended(move);
}

async function addNamespace(deployment: Deployment) {
  return (await deployment.post(NAMESPACES, draftFor(await addOrganization(deployment)))).id;
}

export const scenarios: Record<string, (deployment: Deployment, temporal: Client) => Promise<string>> = {
  'moveOrganization.approved': async (deployment) => (await answerMove(deployment, 'approve')).workflowId,
  'moveOrganization.aborted': async (deployment) => (await answerMove(deployment, 'abort')).workflowId,
  organizationLifecycle: async (deployment) =>
    lifecycleIdOf(deployment, await createActive(deployment, { id: '1000' })),

  async retireSource(deployment) {
    const move = await deployment.move(await addOrganization(deployment));
    await deployment.ok('moves', 'purge', move.id);
    return `retire-${move.id}`;
  },

  async deliverNotice(deployment, temporal) {
    await answerMove(deployment, 'abort');
    return firstOf(deployment, temporal, 'deliverNotice');
  },

  async freezeOrganization(deployment) {
    return (await deployment.ok('freeze', await addOrganization(deployment), '--reason', 'billing'))
      .workflowId;
  },

  async isolateOrganization(deployment) {
    const id = await createActive(deployment, { id: '1001' });
    return (await deployment.post(`/v1/organizations/${id}/isolate`)).workflowId;
  },

  async hardDeleteOrganization(deployment) {
    const id = await addOrganization(deployment);
    await deployment.post(`/v1/organizations/${id}/soft-delete`, { withContents: true });
    return (await deployment.post(`/v1/organizations/${id}/hard-delete`)).workflowId;
  },

  provisionNamespace: async (deployment) => `registry-${await addNamespace(deployment)}`,

  async purgeNamespace(deployment, temporal) {
    await deployment.post(`${NAMESPACES}/${await addNamespace(deployment)}/soft-delete`);
    return firstOf(deployment, temporal, 'purgeNamespace');
  },

  async changeSlug(deployment, temporal) {
    const change = { slug: 'ordered', reason: 'A court order' };
    await deployment.api('PUT', `${NAMESPACES}/${await addNamespace(deployment)}/slug`, change);
    return firstOf(deployment, temporal, 'changeSlug');
  },

  async reanchorNamespaces(deployment, temporal) {
    const anchor = anchorOf(await addOrganization(deployment));
    await deployment.api('PUT', `${NAMESPACES}/${await addNamespace(deployment)}/anchor`, anchor);
    return firstOf(deployment, temporal, 'reanchorNamespaces');
  },

  async evacuateCell(deployment) {
    const organizationIds = [await addOrganization(deployment)];
    const request = { from: 'eu-1', to: 'eu-2', organizationIds, autoApprove: true };
    return `evacuation-${(await deployment.post('/v1/evacuations', request)).id}`;
  },

  async removeMember(deployment, temporal) {
    const user = await addUser(deployment, await addOrganization(deployment));
    // A new home that is isolated removes them from the former.
    const organizationId = await addOrganization(deployment);
    await deployment.api('PUT', `/v1/users/${user.id}/home`, { organizationId });
    return firstOf(deployment, temporal, 'removeMember');
  },

  async deleteAccount(deployment, temporal) {
    const user = await addUser(deployment, await addOrganization(deployment));
    await user.api('DELETE', `/v1/users/${user.id}`);
    return firstOf(deployment, temporal, 'deleteAccount');
  },

  async settleReservation(deployment, temporal) {
    const claims = [{ type: 'slug', value: 'unwritten' }];
    await deployment.post(`/v1/organizations/${await addOrganization(deployment)}/claims`, { claims });
    return firstOf(deployment, temporal, 'settleReservation');
  },
};
