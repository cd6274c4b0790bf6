import { z } from 'zod';
import { UNUSABLE, type Standing } from '../fence';
import { refusalFor } from '../refusal';
import { ROLES } from '../people/user';
import { repositorySchema, slugSchema, type Repository, type Status } from './namespace';
import type { Target } from './urls';

export const levelSchema = z.enum([...ROLES, 'no_access']);
export type Level = z.infer<typeof levelSchema>;

export const denialSchema = z.object({
  status: z.int(),
  code: z.string(),
  message: z.string(),
  retryAfterSeconds: z.int().optional(),
});
export type Denial = z.infer<typeof denialSchema>;

export function scopeOf(slug: string, { format, type, name }: Repository): string {
  return `${slug}/repositories/${format}/${type}/${name}`;
}

export const scopeSchema = z.string().refine((scope) => {
  const [slug, , format, type, name] = scope.split('/');
  const repository = repositorySchema.safeParse({ format, type, name }).data;
  return repository && slugSchema.safeParse(slug).success && scopeOf(slug!, repository) === scope;
}, 'expected SLUG/repositories/FORMAT/TYPE/NAME');

/** What a namespace's status alone has against an access. */
export function statusDenial(status: Status, access: Target['access']): Denial | null {
  if (status === 'active' || (status === 'suspended' && access === 'read')) return null;
  if (status === 'deleted' || status === 'purged')
    return { status: 404, code: 'namespace_not_found', message: 'There is no such namespace.' };
  return { status: 403, code: `namespace_${status}`, message: `This namespace is ${status}.` };
}

export interface Situation {
  target: Target;
  status: Status;
  standing: Standing;
  repository: Repository | null;
  level: Level;
  isAnonymous: boolean;
}

export function denialFor(situation: Situation): Denial | null {
  const { target, status, standing } = situation;
  // The guard lets a deleted organization be read, for its owners' sake. Its packages are not served.
  const access = UNUSABLE.includes(standing.state) ? 'write' : target.access;
  return statusDenial(status, target.access) ?? callerDenial(situation) ?? refusalFor(standing, access);
}

/** A stranger gets one answer for a private repository and for one that does not exist. */
function callerDenial({ target, repository, level, isAnonymous }: Situation): Denial | null {
  const isManagement = target.protocol === 'management';
  const permitted = {
    owner: true,
    member: !isManagement || target.access === 'read',
    no_access: !isManagement && target.access === 'read' && repository?.visibility === 'public',
  }[level];
  if (!permitted)
    return isAnonymous
      ? { status: 401, code: 'unauthenticated', message: 'Sign in to do this.' }
      : { status: 403, code: 'forbidden', message: 'You may not do this here.' };
  return target.repository && !repository
    ? { status: 404, code: 'repository_not_found', message: 'There is no such repository.' }
    : null;
}
