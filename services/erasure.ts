import { countResidents } from '../db/control/erasures';
import type { OrganizationRecord } from '../db/control/organizations';
import type { Reader } from '../db/postgres';
import { Refusal } from '../domain/errors';
import { checkTransition, type Actor, type Trigger } from '../domain/lifecycle';
import { contentsOf } from './contents';
import type { Platform } from './platform';

/** Refuses what the directory alone shows cannot be erased. Otherwise, returns the event that starts it. */
export async function requireErasable(
  platform: Platform,
  tx: Reader,
  organization: OrganizationRecord,
  { actor, withContents }: { actor: Actor; withContents: boolean },
): Promise<Trigger> {
  const { id, contentsWaived } = organization;
  const isDefault = id === platform.config.defaultOrganization;
  const contents = withContents || contentsWaived ? [] : await contentsOf(platform, organization);
  const trigger: Trigger = { event: 'hard_delete', actor, isDefault, contents };
  checkTransition(organization, trigger);

  const { shared } = await countResidents(tx, id);
  if (shared === 0) return trigger;
  const message = `Organization ${id} is home to ${shared} user(s) who also belong to another; give them a new home first.`;
  throw new Refusal('organization_conflict', message);
}
