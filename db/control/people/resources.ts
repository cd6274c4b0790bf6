import { Refusal } from '../../../domain/errors';
import { TOP_LEVEL_CLAIM, type Resource } from '../../../domain/people/resource';
import { LEVELS } from '../../../domain/people/roles';
import type { Role } from '../../../domain/people/user';
import { exists, one, type Reader, type Session } from '../../postgres';
import { claimAnew, release } from '../claims';

const FIELDS = `id::float8, organization_id as "organizationId", kind, parent_id::float8 as "parentId",
  ancestry::float8[], name, path, visibility`;

export async function findResource(control: Reader, id: number): Promise<Resource | undefined> {
  return (await control.rows<Resource>(`select ${FIELDS} from control.resources where id = $1`, [id]))[0];
}

/** The caller holds the organization. */
export async function createResource(
  tx: Session,
  draft: Omit<Resource, 'id' | 'ancestry'> & { userId?: number },
): Promise<Resource> {
  const { organizationId, kind, parentId, name, path, visibility, userId } = draft;
  if (parentId === null) await claimAnew(tx, organizationId, [{ type: TOP_LEVEL_CLAIM, value: path }]);
  const [created] = await tx.rows<Resource>(
    `insert into control.resources (id, ancestry, organization_id, kind, parent_id, name, path, visibility, user_id)
     select fresh, (select ancestry from control.resources where id = $3) || fresh, $1, $2, $3, $4, $5, $6, $7
     from nextval('control.resources_id_seq') fresh
     on conflict (parent_id, lower(path)) do nothing returning ${FIELDS}`,
    [organizationId, kind, parentId, name, path, visibility, userId],
  );
  if (created) return created;
  throw new Refusal('claim_taken', 'That path is taken.');
}

export async function saveResource(tx: Session, { id, name, visibility }: Resource): Promise<void> {
  const publicChildren = `select from control.resources where parent_id = $1 and visibility = 'public'`;
  if (visibility === 'private' && (await exists(tx, publicChildren, [id])))
    throw new Refusal('visibility_conflict', 'Make its subgroups and projects private first.');
  await tx.run('update control.resources set name = $2, visibility = $3 where id = $1', [
    id,
    name,
    visibility,
  ]);
}

export async function deleteResource(
  tx: Session,
  { id, organizationId, kind, parentId, path }: Resource,
): Promise<void> {
  if (kind === 'personal')
    throw new Refusal('invalid_request', 'A personal namespace goes only with its user.');
  if (await exists(tx, 'select from control.resources where parent_id = $1', [id]))
    throw new Refusal('not_empty', 'Delete its subgroups and projects first.');
  await tx.run('delete from control.resources where id = $1', [id]);
  if (parentId === null) await release(tx, organizationId, [{ type: TOP_LEVEL_CLAIM, value: path }]);
}

export interface ResourceFilter {
  /** Only those that this user may see. Without a role they are an outsider. */
  viewer?: { userId: number; role?: Role };
  parentId?: number;
  kind?: Resource['kind'];
  cursor?: string;
  limit: number;
}

export function listResources(
  control: Reader,
  organizationId: string,
  filter: ResourceFilter,
): Promise<Resource[]> {
  const { viewer, parentId, kind, cursor = '0', limit } = filter;
  return control.rows(
    `with grants as (select * from control.grants_of($2))
     select ${FIELDS} from control.resources r
     where organization_id = $1 and ($4::bigint is null or parent_id = $4) and ($5::text is null or kind = $5)
       and ($2::bigint is null or visibility = 'public' or $3::text is not null and (
         coalesce((select user_id = $2 from control.resources where id = r.ancestry[1]), $3 = 'owner')
         or id in (select resource_id from grants)
         or ancestry && array(select resource_id from grants where level > ${LEVELS.minimal_access})
         or kind = 'group' and id in (select unnest(line.ancestry) from control.lines_above($1, $2) line)))
       and id > $6 order by r.id limit $7`,
    [organizationId, viewer?.userId, viewer?.role, parentId, kind, cursor, limit],
  );
}

export async function countGroupsAndProjects(control: Reader, organizationId: string): Promise<number> {
  const query = `select count(*)::int from control.resources where organization_id = $1 and kind <> 'personal'`;
  return (await one<{ count: number }>(control, query, [organizationId])).count;
}
