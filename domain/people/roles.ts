/** The roles in a group or project, with the levels that the database stores. Each includes those below it. */
export const LEVELS = {
  minimal_access: 5,
  guest: 10,
  reporter: 20,
  developer: 30,
  maintainer: 40,
  owner: 50,
} as const;
export type ResourceRole = keyof typeof LEVELS;
export const RESOURCE_ROLES = Object.keys(LEVELS) as ResourceRole[];

export function roleAt(level: number): ResourceRole {
  return RESOURCE_ROLES.find((role) => LEVELS[role] === level)!;
}

/** What can be done in a group or project, with the lowest role that may. */
const LOWEST_ROLE = {
  see: 'minimal_access',
  read: 'guest',
  comment: 'guest',
  triage: 'reporter',
  write: 'developer',
  maintain: 'maintainer',
  manage_members: 'owner',
  administer: 'owner',
} as const satisfies Record<string, ResourceRole>;
export type Action = keyof typeof LOWEST_ROLE;
export const ACTIONS = Object.keys(LOWEST_ROLE) as Action[];

export function allows(level: number, action: Action): boolean {
  return level >= LEVELS[LOWEST_ROLE[action]];
}

/** Of a custom role. */
export function exceedsGuest(base: ResourceRole, abilities: Action[]): boolean {
  return LEVELS[base] > LEVELS.guest || abilities.some((ability) => !allows(LEVELS.guest, ability));
}
