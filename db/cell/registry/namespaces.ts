import type { Standing } from '../../../domain/fence';
import {
  ORGANIZATION,
  type Anchor,
  type Billing,
  type Draft,
  type Namespace,
  type NamespaceRef,
  type Repository,
} from '../../../domain/registry/namespace';
import { stateNamed } from '../../../domain/states';
import { isoTime, type Database, type Reader, type Session } from '../../postgres';
import { REPOSITORY } from './repositories';

const TABLE = 'cellwright.registry_namespaces';
const ANCHOR = `platform, entity_type as "entityType", entity_id as "entityId"`;

export interface Stored {
  row: Omit<Namespace, 'id' | 'slug' | 'status' | 'cell' | 'storagePrefix' | 'blockedAt'>;
  repository: Repository | null;
  standing: Standing;
}

/** The writer holds the organization in the control database, and must end before that hold can time out. */
export function writeRegistry<T>(cell: Database, write: (tx: Session) => Promise<T>): Promise<T> {
  return cell.transaction(write, {
    begin: `begin isolation level read committed; set local synchronous_commit = on;
      set local statement_timeout = '2s'; set local idle_in_transaction_session_timeout = '2s'`,
  });
}

/** One statement reads all that a request needs from the cell. */
export async function readNamespace(
  cell: Reader,
  id: string,
  repository?: string,
): Promise<Stored | undefined> {
  const [found] = await cell.rows<
    Stored['row'] & Pick<Stored, 'repository'> & { fence: Omit<Standing, 'state'> & { state: number } }
  >(
    `select organization_id as "organizationId", ${ANCHOR},
       billing_entity_type as "billingEntityType", billing_entity_id as "billingEntityId",
       ${isoTime('suspended_at')} as "suspendedAt", ${isoTime('disabled_at')} as "disabledAt",
       ${isoTime('deleted_at')} as "deletedAt", ${isoTime('purge_at')} as "purgeAt",
       ${isoTime('purged_at')} as "purgedAt", ${isoTime('created_at')} as "createdAt",
       (select to_json(r) from (${REPOSITORY} and name = $2) r) as repository,
       json_build_object('state', coalesce(state, 4), 'reason', reason, 'residence', coalesce(residence, 'home'),
         'maintenance', (select maintenance from cellwright.cell)) as fence
     from ${TABLE} left join cellwright.fences using (organization_id) where id = $1`,
    [id, repository],
  );
  if (!found) return undefined;
  const { fence, repository: named, ...row } = found;
  return { row, repository: named, standing: { ...fence, state: stateNamed(fence.state) } };
}

export async function insertNamespace(
  tx: Session,
  ref: NamespaceRef,
  slug: string,
  draft: Draft,
): Promise<void> {
  const { platform, entityType, entityId, billingEntityType, billingEntityId } = draft;
  await tx.run(
    `insert into ${TABLE}
       (id, organization_id, slug, platform, entity_type, entity_id, billing_entity_type, billing_entity_id)
     values ($1, $2, $3, $4, $5, $6, $7, $8) on conflict do nothing`,
    [ref.id, ref.organizationId, slug, platform, entityType, entityId, billingEntityType, billingEntityId],
  );
}

/** These return whether anything changed. */
export async function setCondition(
  tx: Session,
  id: string,
  condition: 'disabled' | 'suspended',
  isSet: boolean,
): Promise<boolean> {
  const query = `update ${TABLE} set ${condition}_at = case when $2 then now() end
    where id = $1 and (${condition}_at is null) = $2`;
  return (await tx.run(query, [id, isSet])) === 1;
}

export async function markDeleted(tx: Session, id: string, windowMs: number): Promise<boolean> {
  const query = `update ${TABLE} set deleted_at = now(), purge_at = now() + $2 * interval '1 ms'
    where id = $1 and deleted_at is null`;
  return (await tx.run(query, [id, windowMs])) === 1;
}

export async function restore(tx: Session, id: string): Promise<boolean> {
  const query = `update ${TABLE} set deleted_at = null, purge_at = null where id = $1 and purge_at > now()`;
  return (await tx.run(query, [id])) === 1;
}

export async function purgeIfDue(tx: Session, id: string): Promise<boolean> {
  if ((await tx.run(`update ${TABLE} set purged_at = now() where id = $1 and purge_at <= now()`, [id])) === 0)
    return false;
  await tx.run('delete from cellwright.registry_repositories where namespace_id = $1', [id]);
  return true;
}

export async function setBilling(tx: Session, id: string, billing: Billing): Promise<boolean> {
  const query = `update ${TABLE} set billing_entity_type = $2, billing_entity_id = $3
    where id = $1 and (billing_entity_type, billing_entity_id) <> ($2, $3)`;
  return (await tx.run(query, [id, billing.billingEntityType, billing.billingEntityId])) === 1;
}

export async function setSlug(tx: Session, id: string, slug: string): Promise<void> {
  await tx.run(`select set_config('cellwright.audited_slug', $1, true)`, [slug]);
  await tx.run(`update ${TABLE} set slug = $2 where id = $1 and slug <> $2`, [id, slug]);
}

export async function setAnchor(tx: Session, ref: NamespaceRef, anchor: Anchor): Promise<void> {
  await tx.run(
    `update ${TABLE} set organization_id = $2, platform = $3, entity_type = $4, entity_id = $5 where id = $1`,
    [ref.id, ref.organizationId, anchor.platform, anchor.entityType, anchor.entityId],
  );
}

/** An anchor that is something within the organization goes along unchanged. */
export async function absorb(tx: Session, from: string, into: string): Promise<void> {
  await tx.run(
    `update ${TABLE} set organization_id = $2, entity_id = case entity_type when $3 then $2 else entity_id end
     where organization_id = $1 and purged_at is null`,
    [from, into, ORGANIZATION],
  );
}

/** Waits for a change that is being committed. */
export function readAnchors(cell: Reader, organizationId: string): Promise<(NamespaceRef & Anchor)[]> {
  return cell.rows(
    `select id, organization_id as "organizationId", ${ANCHOR} from ${TABLE}
     where organization_id = $1 for share`,
    [organizationId],
  );
}
