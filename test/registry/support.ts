import { randomUUID } from 'node:crypto';
import type { CellName, Deployment } from '../support/deployment';
import { addOrganization } from '../support/forge';

export const NAMESPACES = '/v1/registry/namespaces';
export const DIGEST = `sha256:${'ab'.repeat(32)}`;

export const anchorOf = (entityId) => ({ platform: 'gitlab', entityType: 'organization', entityId });

export const draftFor = (organization, slug = `s-${randomUUID()}`) => ({
  slug,
  ...anchorOf(organization),
  billingEntityType: 'top_level_group',
  billingEntityId: '77',
});

/** Adopts them in one call, which is the slow part. */
export async function addOrganizations(deployment: Deployment, cell: CellName, count: number) {
  const ids: string[] = [];
  while (ids.length < count) ids.push(await addOrganization(deployment, { cell, issues: 0, adopt: false }));
  await deployment.ok('adopt', '--cell', cell, ...ids);
  return ids;
}
