import { createHash } from 'node:crypto';
import { z } from 'zod';
import { readNamespace, type Stored } from '../../../db/cell/registry/namespaces';
import { claimById, type SlugClaim } from '../../../db/control/registry/claims';
import { CHANGING_HANDS } from '../../../db/control/registry/holding';
import { Refusal } from '../../../domain/errors';
import { statusOf, type Namespace } from '../../../domain/registry/namespace';
import type { Role } from '../../../domain/people/user';
import type { Platform } from '../../../services/platform';
import type { Context } from '../../route';

export const NAMESPACE = '/v1/registry/namespaces/{uuid}';
export const params = z.object({ uuid: z.uuid() });

export interface Found extends Omit<Stored, 'row'> {
  namespace: Namespace;
}

export function requireClaim(claim: SlugClaim | undefined): SlugClaim {
  if (claim && !claim.draft) return claim;
  throw new Refusal('namespace_not_found', 'There is no such namespace.');
}

/** To a stranger, another organization's namespace is one that does not exist. */
export async function claimFor(
  { platform, actor, isAdmin }: Context,
  id: string,
  needed: Role,
): Promise<SlugClaim> {
  const found = await claimById(platform.control, id, actor.userId);
  const claim = requireClaim(isAdmin || found?.role ? found : undefined);
  if (isAdmin || claim.role === 'owner' || claim.role === needed) return claim;
  throw new Refusal('forbidden', 'Only an owner may do this.');
}

export async function lookUp(platform: Platform, claim: SlugClaim, repository?: string): Promise<Found> {
  const { id, slug, cell, blockedAt, organizationId } = claim;
  const stored = await readNamespace(platform.cell(cell).db, id, repository);
  // The claim was read just before a merge or a move, and its role may be in the wrong organization.
  if (stored?.row.organizationId !== organizationId) throw new Refusal('unavailable', CHANGING_HANDS);
  const { row, ...rest } = stored;
  const status = statusOf({ ...row, blockedAt });
  const storagePrefix = createHash('sha256').update(id).digest('hex');
  return { ...rest, namespace: { id, slug, status, cell, storagePrefix, blockedAt, ...row } };
}

export async function showNamespace(platform: Platform, id: string): Promise<Namespace> {
  return (await lookUp(platform, requireClaim(await claimById(platform.control, id)))).namespace;
}

/** An organization's own people do not learn where it lives. */
export function asSeenBy({ isAdmin }: Context, namespace: Namespace): Namespace {
  return isAdmin ? namespace : { ...namespace, cell: undefined };
}
