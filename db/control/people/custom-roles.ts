import { Refusal } from '../../../domain/errors';
import type { Grant } from '../../../domain/people/resource';
import { exceedsGuest, LEVELS, roleAt, type Action, type ResourceRole } from '../../../domain/people/roles';
import { exists, type Reader, type Session } from '../../postgres';

export interface CustomRole {
  id: number;
  name: string;
  baseRole: ResourceRole;
  abilities: Action[];
}

async function select(control: Reader, where: string, values: unknown[]): Promise<CustomRole[]> {
  const rows = await control.rows<Omit<CustomRole, 'baseRole'> & { baseRole: number }>(
    `select id::float8, name, base_role as "baseRole", abilities from control.custom_roles c
     where organization_id = $1 and ${where}`,
    values,
  );
  return rows.map((row) => ({ ...row, baseRole: roleAt(row.baseRole) }));
}

export function listCustomRoles(
  control: Reader,
  organizationId: string,
  limit: number,
  cursor = '0',
): Promise<CustomRole[]> {
  return select(control, 'id > $2 order by c.id limit $3', [organizationId, cursor, limit]);
}

export async function getCustomRole(
  control: Reader,
  organizationId: string,
  id: number,
): Promise<CustomRole> {
  const [role] = await select(control, 'id = $2', [organizationId, id]);
  if (role) return role;
  throw new Refusal('not_found', 'There is no such custom role.');
}

export async function grantFrom(
  control: Reader,
  organizationId: string,
  { role, customRoleId }: Partial<Grant>,
): Promise<Grant> {
  if (role && !customRoleId) return { role, customRoleId: null };
  if (customRoleId && !role)
    return { role: (await getCustomRole(control, organizationId, customRoleId)).baseRole, customRoleId };
  throw new Refusal('invalid_request', 'Give either role or customRoleId.');
}

export async function createCustomRole(
  tx: Session,
  organizationId: string,
  draft: Omit<CustomRole, 'id'>,
): Promise<CustomRole> {
  const { name, baseRole, abilities } = draft;
  const [created] = await tx.rows<{ id: number }>(
    `insert into control.custom_roles (organization_id, name, base_role, abilities, exceeds_guest)
     values ($1, $2, $3, $4, $5) on conflict do nothing returning id::float8`,
    [organizationId, name, LEVELS[baseRole], abilities, exceedsGuest(baseRole, abilities)],
  );
  if (created) return { ...created, ...draft };
  throw new Refusal('claim_taken', 'Another custom role has that name.');
}

export async function deleteCustomRole(tx: Session, id: number): Promise<void> {
  const holders = `select from control.memberships where custom_role_id = $1
    union all select from control.invitations where custom_role_id = $1`;
  if (await exists(tx, holders, [id]))
    throw new Refusal('not_empty', 'Memberships or invitations have this custom role; change them first.');
  await tx.run('delete from control.custom_roles where id = $1', [id]);
}
