import { getEvacuation } from '../db/control/evacuations';
import type { Blocker } from '../domain/blockers';
import { Refusal } from '../domain/errors';
import { decisionsExpected } from '../domain/evacuation';
import type { EvacuationNoticeStatus, Notice, NoticeStatus } from '../domain/hooks';
import { ANSWERS } from '../domain/operation';
import type { Platform } from '../services/platform';
import { showEvacuation, showOperation } from '../services/show';
import { postSigned } from '../services/webhook';
import type { Attempt } from './attempt';

/** Returns what to tell a person, unless there is nowhere to send it. */
export async function draftNotice(
  { platform, operation }: Attempt,
  status: NoticeStatus,
  blockers: Blocker[],
): Promise<Notice | null> {
  if (!platform.config.escalation.webhook) return null;
  return {
    type: `operation.${status}`,
    timestamp: new Date().toISOString(),
    operation: { ...showOperation(operation), status, blockers },
    // Only an erasure can fail without ending.
    decisions: ANSWERS[status] ?? (operation.finishedAt ? [] : ['retry']),
  };
}

export async function draftEvacuationNotice(
  { config, control }: Platform,
  id: string,
  status: EvacuationNoticeStatus,
): Promise<Notice | null> {
  if (!config.escalation.webhook) return null;
  return {
    type: `evacuation.${status}`,
    timestamp: new Date().toISOString(),
    evacuation: { ...(await showEvacuation(control, await getEvacuation(control, id))), status },
    decisions: decisionsExpected(status),
  };
}

export async function sendNotice(
  { config }: Platform,
  _subject: string,
  id: string,
  notice: Notice,
): Promise<void> {
  if (!config.escalation.webhook) return;
  const { ok, summary } = await postSigned(config.escalation.webhook, id, notice);
  if (!ok) throw new Refusal('unavailable', `The escalation webhook ${summary}.`);
}
