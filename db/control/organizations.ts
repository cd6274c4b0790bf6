import { Refusal } from '../../domain/errors';
import { describeIssue } from '../../domain/issues';
import { metadataSchema, transition, type Lifecycle, type Trigger } from '../../domain/lifecycle';
import { isFrozen, stateNamed, stateNumber, type Reason, type State } from '../../domain/states';
import { batched } from '../batched';
import type { Database, Reader, Session } from '../postgres';
import { audit } from './audit';

export interface OrganizationRecord extends Lifecycle {
  name: string | null;
  path: string | null;
  position: string;
  lockVersion: number;
  contentsWaived: boolean;
  isolated: boolean;
  isolationDesired: boolean;
  readOnlyMode: boolean | null;
  cell: string;
  epoch: number;
  holds: Reason[];
  createdAt: Date;
}

async function select(control: Reader, where: string, values: unknown[]): Promise<OrganizationRecord[]> {
  const rows = await control.rows<Omit<OrganizationRecord, 'state'> & { state: number }>(
    `select id, name, path, position, state, state_metadata as metadata, lock_version as "lockVersion", isolated, cell,
       epoch::float8, to_json(soft_deleted_at) as "softDeletedAt", contents_waived as "contentsWaived",
       read_only_mode as "readOnlyMode",
       exists (select from control.operations p where p.organization_id = o.id and kind = 'isolation'
         and finished_at is null and outcome is null and options -> 'dryRun' = 'false') as "isolationDesired",
       created_at as "createdAt", array(select reason from control.holds where organization_id = id order by 1) as holds
     from control.organizations o join control.routes on organization_id = id where ${where}`,
    values,
  );
  return rows.map((row) => ({ ...row, state: stateNamed(row.state) }));
}

export async function findOrganization(control: Reader, id: string): Promise<OrganizationRecord | undefined> {
  return (await select(control, 'id = $1', [id]))[0];
}

export async function getOrganization(control: Reader, id: string): Promise<OrganizationRecord> {
  const organization = await findOrganization(control, id);
  if (organization) return organization;
  throw new Refusal('organization_not_found', `There is no organization ${id}. Has it been adopted?`);
}

/** Returns a function that tells whether an organization is frozen. Calls that come together share a query. */
export function freezeReader(control: Reader): (id: string) => Promise<boolean> {
  async function areFrozen(ids: readonly string[]): Promise<boolean[]> {
    const query = 'select id, state from control.organizations where id = any ($1)';
    const rows = await control.rows<{ id: string; state: number }>(query, [ids]);
    const frozen = new Set(rows.filter(({ state }) => isFrozen(stateNamed(state))).map(({ id }) => id));
    return ids.map((id) => frozen.has(id));
  }
  return batched(areFrozen);
}

/** SQL for whether an organization is hidden from all but its owners. */
export function isDeleted(id: string): string {
  const states = [stateNumber('soft_deleted'), stateNumber('deletion_in_progress')];
  return `(select state in (${states.join(', ')}) from control.organizations where id = ${id})`;
}

export interface OrganizationFilter {
  cell?: string;
  state?: State;
  /** Only those that this user may see. */
  userId?: number;
  /** A position to go on from. */
  cursor?: string;
  limit: number;
}

export function listOrganizations(
  control: Reader,
  filter: OrganizationFilter,
): Promise<OrganizationRecord[]> {
  const { cell, state, userId, cursor = '0', limit } = filter;
  return select(
    control,
    `($1::text is null or cell = $1) and ($2::int is null or state = $2)
     and ($3::bigint is null or exists (select from control.organization_users u
       where u.organization_id = o.id and u.user_id = $3 and u.state = 'active'
         and (u.role = 'owner' or not ${isDeleted('o.id')})))
     and position > $4 order by position limit $5`,
    [cell, state && stateNumber(state), userId, cursor, limit],
  );
}

// A worker that stalls while it holds an organization's row must not keep others from it.
export const BEGIN = `begin isolation level read committed; set local synchronous_commit = on;
  set local idle_in_transaction_session_timeout = '5s'`;

export async function lockOrganization(tx: Session, id: string): Promise<void> {
  await tx.run('select from control.organizations where id = $1 for no key update', [id]);
}

/** Every change to an organization, its holds or its operations goes through here, one at a time. */
export async function changeOrganization<T>(
  control: Database,
  id: string,
  change: (tx: Session, organization: OrganizationRecord) => Promise<T>,
): Promise<T> {
  try {
    return await control.transaction(
      async (tx) => {
        await lockOrganization(tx, id);
        await tx.run(`update control.organizations set revision = nextval('control.clock') where id = $1`, [
          id,
        ]);
        return change(tx, await getOrganization(tx, id));
      },
      { begin: BEGIN },
    );
  } catch (error) {
    if (error instanceof Refusal && error.code === 'illegal_transition')
      await saveError(control, id, error.message);
    throw error;
  }
}

export async function saveError(control: Reader, id: string, message: string): Promise<void> {
  await control.rows('update control.organizations set state_metadata = state_metadata || $2 where id = $1', [
    id,
    metadataSchema.parse({ last_error: message }),
  ]);
}

/** The only way a state changes. The audit event commits with it. */
export async function fire(tx: Session, organization: OrganizationRecord, trigger: Trigger): Promise<void> {
  const { id, state, metadata, softDeletedAt } = transition(organization, trigger, new Date().toISOString());
  const refuse = (cause: string): never => {
    throw new Refusal('illegal_transition', `Cannot ${trigger.event} organization ${id}: ${cause}.`);
  };
  const [issue] = metadataSchema.safeParse(metadata).error?.issues ?? [];
  if (issue) refuse(`its state_metadata was edited, or written by a newer version (${describeIssue(issue)})`);
  const saved = await tx.run(
    `update control.organizations
     set state = $3, state_metadata = $4, soft_deleted_at = $5, closing = false, lock_version = lock_version + 1
     where id = $1 and lock_version = $2`,
    [id, organization.lockVersion, stateNumber(state), metadata, softDeletedAt],
  );
  if (saved === 0) refuse('another change came first');
  await audit(tx, id, {
    event: trigger.event,
    actor: trigger.actor,
    reason: trigger.reason,
    details: { from: organization.state, to: state, correlationId: trigger.correlationId },
  });
}

/** False if this command has been applied before. */
export async function claimCommand(tx: Session, id: string, commandId: string): Promise<boolean> {
  return (
    (await tx.run('insert into control.commands values ($1, $2) on conflict do nothing', [id, commandId])) ===
    1
  );
}

export async function setContentsWaived(tx: Session, id: string, waived: boolean): Promise<void> {
  await tx.run('update control.organizations set contents_waived = $2 where id = $1', [id, waived]);
}

export async function setReadOnlyMode(tx: Session, id: string, enabled: boolean | null): Promise<void> {
  await tx.run('update control.organizations set read_only_mode = $2 where id = $1', [id, enabled]);
}

export async function markClosing(tx: Session, id: string): Promise<void> {
  await tx.run('update control.organizations set closing = true where id = $1', [id]);
}
