import { z } from 'zod';
import { Refusal } from './errors';
import { REASONS, type Reason, type State } from './states';

export const actorSchema = z.object({
  /** `automation` is whoever holds an admin token; `system` is Cellwright itself. */
  type: z.enum(['user', 'system', 'automation']),
  name: z.string(),
  userId: z.int().optional(),
});
export type Actor = z.infer<typeof actorSchema>;
export const SYSTEM: Actor = { type: 'system', name: 'cellwright' };

export const metadataSchema = z
  .strictObject({
    last_updated_at: z.iso.datetime(),
    confirmed_at: z.iso.datetime(),
    confirmed_by_user_id: z.int(),
    restored_at: z.iso.datetime().nullable(),
    last_changed_by_user_id: z.int().nullable(),
    soft_deleted_by_user_id: z.int().nullable(),
    restored_by_user_id: z.int().nullable(),
    last_error: z.string().nullable(),
    correlation_id: z.string().nullable(),
    read_only_reason: z.enum(REASONS),
  })
  .partial();
export type Metadata = z.infer<typeof metadataSchema>;

type Need = 'actor' | 'reason' | 'empty' | 'notDefault';

export const EVENTS = {
  confirm: { from: 'unconfirmed', to: 'confirmed', needs: ['actor'] },
  activate: { from: 'confirmed', to: 'active', needs: [] },
  soft_delete: { from: 'active', to: 'soft_deleted', needs: ['actor', 'notDefault', 'empty'] },
  restore: { from: 'soft_deleted', to: 'active', needs: ['actor'] },
  hard_delete: { from: 'soft_deleted', to: 'deletion_in_progress', needs: ['actor', 'notDefault', 'empty'] },
  start_read_only: { from: 'active', to: 'read_only_initialization', needs: ['reason', 'notDefault'] },
  confirm_read_only: { from: 'read_only_initialization', to: 'read_only', needs: ['notDefault'] },
  cancel_read_only: { from: 'read_only_initialization', to: 'active', needs: [] },
  exit_read_only: { from: 'read_only', to: 'active', needs: [] },
} as const satisfies Record<string, { from: State; to: State; needs: Need[] }>;
export type LifecycleEvent = keyof typeof EVENTS;

export interface Lifecycle {
  id: string;
  state: State;
  metadata: Metadata;
  softDeletedAt: string | null;
}

export interface Trigger {
  event: LifecycleEvent;
  actor: Actor;
  reason?: Reason;
  correlationId?: string;
  isDefault?: boolean;
  /** What the organization still holds that stands in the way of deleting it. */
  contents?: string[];
}

/** Refuses an event that does not apply. It checks that an actor is named, never that they have the right. */
export function checkTransition(organization: Pick<Lifecycle, 'id' | 'state'>, trigger: Trigger): void {
  const { from, needs } = EVENTS[trigger.event];
  const unmet: Record<Need, string | false> = {
    actor: trigger.actor.type === 'system' && 'no acting user is named',
    reason: !trigger.reason && 'no reason is given',
    notDefault: trigger.isDefault === true && 'it is the default organization',
    empty: !!trigger.contents?.length && `it still has ${trigger.contents.join(', ')}`,
  };
  const cause =
    organization.state === from
      ? needs.map((need) => unmet[need]).find(Boolean)
      : `it is ${organization.state}, not ${from}`;
  if (cause) {
    throw new Refusal(
      'illegal_transition',
      `Cannot ${trigger.event} organization ${organization.id}: ${cause}.`,
    );
  }
}

export function transition(organization: Lifecycle, trigger: Trigger, now: string): Lifecycle {
  checkTransition(organization, trigger);
  const { event, actor, reason } = trigger;
  const user = actor.userId ?? null;
  const { read_only_reason: held, ...earlier } = organization.metadata;
  const own: Partial<Record<LifecycleEvent, Metadata>> = {
    confirm: { confirmed_at: now, confirmed_by_user_id: actor.userId },
    soft_delete: { soft_deleted_by_user_id: user },
    restore: { restored_at: now, restored_by_user_id: user },
    start_read_only: { read_only_reason: reason },
    confirm_read_only: { read_only_reason: held },
  };
  const softDeletedAt = event === 'soft_delete' ? now : organization.softDeletedAt;
  return {
    id: organization.id,
    state: EVENTS[event].to,
    softDeletedAt: event === 'restore' ? null : softDeletedAt,
    metadata: {
      ...earlier,
      ...own[event],
      last_updated_at: now,
      last_changed_by_user_id: user,
      last_error: null,
      correlation_id: trigger.correlationId ?? null,
    },
  };
}
