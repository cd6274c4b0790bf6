// Both procedures the plain way, one user at a time. It shares nothing with the product's rules or SQL.
import type { World } from './world';

export function decide(world: World, user, organization, top?): [boolean, string] {
  const isIn = (id: string) =>
    world.members.some(
      (row) => row.user_id === user.id && row.organization_id === id && row.state === 'active',
    );
  const lineOf = (id: number | null): number[] =>
    id === null ? [] : [id, ...lineOf(world.resources.find((resource) => resource.id === id).parent_id)];

  const ways: { level: number; active: boolean }[] = [];
  for (const resource of world.resources) {
    if (resource.organization_id !== organization.id || (top && !lineOf(resource.id).includes(top.id)))
      continue;
    for (const membership of world.memberships) {
      if (membership.user_id !== user.id || !isIn(membership.organization_id)) continue;
      const custom = world.customRoles.find(({ id }) => id === membership.custom_role_id);
      const level = custom?.exceeds_guest ? Math.max(membership.role, 20) : membership.role;
      const active = membership.state === 'active';
      if (membership.resource_id === resource.id) ways.push({ level, active });
      for (const share of world.shares) {
        if (share.resource_id === resource.id && lineOf(share.group_id).includes(membership.resource_id))
          ways.push({ level: Math.min(membership.role, share.max_role), active });
      }
    }
  }
  const best = Math.max(0, ...ways.filter(({ active }) => active).map(({ level }) => level));
  const ultimate = organization.plan === 'ultimate';

  if (!isIn(organization.id)) return [false, 'not_in_organization'];
  if (user.state !== 'active') return [false, 'inactive'];
  if (top) {
    if (ways.length === 0) return [false, 'no_membership'];
    if (user.kind !== 'human') return [false, 'bot'];
    if (best === 0) return [false, 'pending'];
    if (best === 5) return [false, 'minimal_access'];
    return best === 10 && ultimate ? [false, 'guest_on_ultimate'] : [true, 'member'];
  }
  if (user.kind === 'internal_bot' || user.kind === 'ghost') return [false, 'internal_user'];
  if (best > 10) return [true, 'member'];
  const step = best === 0 ? 'no_membership' : 'guest';
  return ultimate ? [false, `${step}_on_ultimate`] : [true, step];
}
