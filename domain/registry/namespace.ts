import { z } from 'zod';
import { Refusal } from '../errors';

// First segments that a registry's host needs for itself.
const RESERVED =
  'admin api assets auth health healthz help jwt login metrics oauth readyz static token v1 v2';

export const slugSchema = z
  .string()
  .regex(
    /^[a-z0-9][a-z0-9-]{1,61}[a-z0-9]$/,
    'expected a slug of 3 to 63 lower-case letters, digits and dashes, with no dash at either end',
  )
  .refine((slug) => !RESERVED.split(' ').includes(slug), 'expected a slug that is not a reserved word');

export const opaqueSchema = z
  .string()
  .max(255)
  .regex(/^\P{Cc}+$/u, 'expected text without control characters');

export const anchorSchema = z.strictObject({
  platform: opaqueSchema,
  entityType: opaqueSchema,
  entityId: opaqueSchema,
});
export type Anchor = z.infer<typeof anchorSchema>;

export const billingSchema = z.strictObject({
  billingEntityType: opaqueSchema,
  billingEntityId: opaqueSchema,
});
export type Billing = z.infer<typeof billingSchema>;

export type Draft = Anchor & Billing;

/** The one entity type whose id Cellwright understands. */
export const ORGANIZATION = 'organization';

export function organizationOf({ entityType, entityId }: Anchor, given: string | undefined): string {
  const id = entityType === ORGANIZATION ? entityId : given;
  if (id === undefined)
    throw new Refusal('invalid_request', 'Give organizationId: the anchor is not an organization.');
  if (id !== (given ?? id))
    throw new Refusal('invalid_request', 'The anchor names another organization than organizationId does.');
  return id;
}

/** In order of precedence. */
const CONDITIONS = ['purged', 'deleted', 'blocked', 'disabled', 'suspended'] as const;
type Condition = (typeof CONDITIONS)[number];
const statusSchema = z.enum([...CONDITIONS, 'active']);
export type Status = z.infer<typeof statusSchema>;

export function statusOf(times: Record<`${Condition}At`, string | null>): Status {
  return CONDITIONS.find((condition) => times[`${condition}At`]) ?? 'active';
}

const since = z.iso.datetime().nullable();

export const namespaceSchema = z
  .object({
    id: z.uuid(),
    slug: z.string(),
    status: statusSchema,
    organizationId: z.string(),
    /** Shown to admins only. */
    cell: z.string().optional(),
    ...anchorSchema.shape,
    ...billingSchema.shape,
    storagePrefix: z.string(),
    suspendedAt: since,
    disabledAt: since,
    blockedAt: since,
    deletedAt: since,
    /** Until when it can be restored. */
    purgeAt: since,
    purgedAt: since,
    createdAt: z.iso.datetime(),
  })
  .meta({ id: 'Namespace' });
export type Namespace = z.infer<typeof namespaceSchema>;

/** Stands for a namespace in workflow history. The organization is the one it had then. */
export interface NamespaceRef {
  id: string;
  organizationId: string;
}

export const FORMATS = ['maven', 'npm', 'oci'] as const;
export type Format = (typeof FORMATS)[number];
const REPOSITORY_TYPES = ['local', 'remote', 'virtual'] as const;

// What OCI allows in one segment of a name, which Maven and npm accept too.
export const NAME_SEGMENT = /^[a-z0-9]+(?:(?:\.|__?|-+)[a-z0-9]+)*$/;

export const repositorySchema = z
  .strictObject({
    name: z
      .string()
      .max(128)
      .regex(NAME_SEGMENT, 'expected a name of lower-case letters and digits, joined by . _ or -'),
    format: z.enum(FORMATS),
    type: z.enum(REPOSITORY_TYPES).default('local'),
    visibility: z.enum(['private', 'public']).default('private'),
  })
  .meta({ id: 'Repository' });
export type Repository = z.infer<typeof repositorySchema>;

export const usageSchema = z.strictObject({
  /** Chosen by the sender, so that a repeat is counted once. */
  id: opaqueSchema,
  metric: opaqueSchema,
  quantity: z.int(),
});
export type Usage = z.infer<typeof usageSchema>;

export const usageEventSchema = z
  .object({ ...usageSchema.shape, ...billingSchema.shape, position: z.string(), createdAt: z.iso.datetime() })
  .meta({ id: 'UsageEvent' });
export type UsageEvent = z.infer<typeof usageEventSchema>;
