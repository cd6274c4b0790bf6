import { Refusal } from '../../../domain/errors';
import type { Anchor, Draft, NamespaceRef } from '../../../domain/registry/namespace';
import type { Role } from '../../../domain/people/user';
import { exists, isoTime, type Reader, type Session } from '../../postgres';
import { isDeleted } from '../organizations';

const TABLE = 'control.registry_claims';
// Taken slugs outlive an erasure, so their text is not kept.
const DIGEST = `sha256(convert_to($1, 'UTF8'))`;

export interface SlugClaim extends NamespaceRef {
  slug: string;
  /** Null once the namespace is known to exist in the cell. */
  draft: Draft | null;
  purged: boolean;
  blockedAt: string | null;
  cell: string;
  address: string | null;
  epoch: number;
  /** Of the user who was asked about, unless they are banned, blocked, being removed or may not see the organization. */
  role: Role | null;
}

async function find(
  control: Reader,
  where: string,
  value: unknown,
  userId?: number,
): Promise<SlugClaim | undefined> {
  const [claim] = await control.rows<SlugClaim>(
    `select id, organization_id as "organizationId", slug, draft, purged, ${isoTime('blocked_at')} as "blockedAt",
       cell, address, epoch::float8,
       (select role from control.organization_users m join control.users u on u.id = user_id
         where m.organization_id = c.organization_id and user_id = $2
           and m.state = 'active' and u.state = 'active'
           and (role = 'owner' or not ${isDeleted('c.organization_id')})) as role
     from ${TABLE} c join control.routes using (organization_id) join control.cells on name = cell
     where ${where} order by id limit 1`,
    [value, userId],
  );
  return claim;
}

const keyOf = ({ platform, entityType, entityId }: Anchor): string[] => [platform, entityType, entityId];

export function claimById(control: Reader, id: string, userId?: number): Promise<SlugClaim | undefined> {
  return find(control, 'id = $1', id, userId);
}

export function claimBySlug(control: Reader, slug: string, userId?: number): Promise<SlugClaim | undefined> {
  return find(control, 'slug = $1', slug, userId);
}

/** The oldest, if a merge has given the anchor several. */
export function claimByAnchor(control: Reader, anchor: Anchor): Promise<SlugClaim | undefined> {
  return find(control, 'anchor = $1 and not purged', keyOf(anchor));
}

/** Holding an organization is not enough: two of them could be given the same anchor. */
export async function lockAnchor(tx: Session, anchor: Anchor): Promise<void> {
  await tx.run('select pg_advisory_xact_lock(hashtextextended($1::text[]::text, 0))', [keyOf(anchor)]);
}

async function takeSlug(tx: Session, slug: string): Promise<void> {
  const query = `insert into control.registry_slugs values (${DIGEST}) on conflict do nothing`;
  if ((await tx.run(query, [slug])) === 0)
    throw new Refusal('claim_taken', 'That slug is taken, or has been retired.');
}

export async function reserveSlug(tx: Session, ref: NamespaceRef, slug: string, draft: Draft): Promise<void> {
  await takeSlug(tx, slug);
  await tx.run(
    `insert into ${TABLE} (id, organization_id, slug, anchor, draft) values ($1, $2, $3, $4, $5)`,
    [ref.id, ref.organizationId, slug, keyOf(draft), draft],
  );
}

export async function confirmClaim(tx: Session, id: string): Promise<void> {
  await tx.run(`update ${TABLE} set draft = null where id = $1`, [id]);
}

/** The only way that a slug becomes free again: no URL has ever had it. */
export async function releaseClaim(tx: Session, { id, slug }: SlugClaim): Promise<void> {
  await tx.run(`delete from ${TABLE} where id = $1`, [id]);
  await tx.run(`delete from control.registry_slugs where digest = ${DIGEST}`, [slug]);
}

export async function markPurged(tx: Session, id: string): Promise<void> {
  await tx.run(`update ${TABLE} set purged = true where id = $1`, [id]);
}

export async function replaceSlug(tx: Session, id: string, slug: string): Promise<void> {
  await takeSlug(tx, slug);
  await tx.run(`select set_config('cellwright.audited_slug', $1, true)`, [slug]);
  await tx.run(`update ${TABLE} set slug = $2 where id = $1`, [id, slug]);
}

/** False if it was so already. */
export async function setBlocked(tx: Session, id: string, isSet: boolean): Promise<boolean> {
  const query = `update ${TABLE} set blocked_at = case when $2 then now() end
    where id = $1 and (blocked_at is null) = $2`;
  return (await tx.run(query, [id, isSet])) === 1;
}

/** Returns the organization that the claim had, unless it was right already. */
export async function followAnchor(tx: Session, to: NamespaceRef & Anchor): Promise<string | undefined> {
  const [before] = await tx.rows<{ organization_id: string }>(
    `update ${TABLE} c set organization_id = $2, anchor = $3 from ${TABLE} earlier
     where c.id = $1 and earlier.id = $1 and (c.organization_id, c.anchor) <> ($2, $3::text[])
     returning earlier.organization_id`,
    [to.id, to.organizationId, keyOf(to)],
  );
  return before?.organization_id;
}

export function isProvisioning(control: Reader, organizationId: string): Promise<boolean> {
  return exists(control, `select from ${TABLE} where organization_id = $1 and draft is not null`, [
    organizationId,
  ]);
}
