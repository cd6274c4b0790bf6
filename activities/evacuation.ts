import { setTimeout as sleep } from 'node:timers/promises';
import { listTenants } from '../db/cell/tenants';
import {
  cellContents,
  changeEvacuation,
  decideEvacuation,
  finishEvacuation,
  getEvacuation,
  lockEvacuation,
  savePlan,
  setEvacuationTrouble,
  stopEvacuation,
  type EvacuationRecord,
} from '../db/control/evacuations';
import {
  attachMove,
  isPending,
  listEvacuees,
  settleEvacuees,
  skipPending,
  tallyEvacuees,
} from '../db/control/evacuees';
import { auditOperation, evacuationMoves } from '../db/control/operations';
import { changeOrganization, getOrganization, type OrganizationRecord } from '../db/control/organizations';
import type { Session } from '../db/postgres';
import { Refusal } from '../domain/errors';
import {
  sampleOf,
  shortfall,
  type Evacuation,
  type EvacuationDecision,
  type EvacuationStatus,
} from '../domain/evacuation';
import type { EvacuationNoticeStatus, Notice } from '../domain/hooks';
import type { Actor } from '../domain/lifecycle';
import {
  abortOperation,
  admitMove,
  Obstructed,
  requireMovable,
  type Launcher,
  type MoveRequest,
  type Requester,
} from '../services/admission';
import { loadSchema } from '../services/checks';
import { log } from '../services/log';
import type { Platform } from '../services/platform';
import { runActivity } from './attempt';
import { draftEvacuationNotice } from './notice';

const POLL_MS = 100;
const PAGE = 500;

export interface EvacuationActivities {
  /** Works until the status is no longer `known`, or only an operator can change it. */
  advanceEvacuation: (
    id: string,
    known?: EvacuationStatus,
  ) => Promise<Pick<EvacuationRecord, 'status' | 'cause'>>;
  answerEvacuation: (id: string, decision: EvacuationDecision, actor: Actor) => Promise<void>;
  draftEvacuationNotice: (id: string, status: EvacuationNoticeStatus) => Promise<Notice | null>;
}

export function evacuationActivities(platform: Platform, workflows: Launcher): EvacuationActivities {
  const { control } = platform;
  const run = <T>(id: string, work: (signal: AbortSignal) => Promise<T>): Promise<T> =>
    runActivity(`evacuation ${id}`, work, async (failure) => {
      if (failure.code === 'operation_not_found') return 'give up'; // Its request was never committed.
      await setEvacuationTrouble(control, id, failure).catch(() => {}); // It may be the one that is down.
      return 'retry';
    });

  return {
    advanceEvacuation: (id, known) =>
      run(id, async (signal) => {
        for (;;) {
          const evacuation = await changeEvacuation(control, id, async (_, record) => record);
          const { status, cause, actor } = evacuation;
          if (status !== known || status === 'awaiting_approval') return { status, cause };
          const requester = { platform, workflows, actor };
          await (status === 'planning' ? plan(evacuation, requester, signal) : tend(evacuation, requester));
          if (evacuation.trouble) await setEvacuationTrouble(control, id, null);
          await sleep(POLL_MS, undefined, { signal });
        }
      }),

    answerEvacuation: (id, decision, actor) =>
      run(id, async () => {
        try {
          await changeEvacuation(control, id, (tx, record) => decideEvacuation(tx, record, decision, actor));
        } catch (error) {
          if (!(error instanceof Refusal && error.code === 'decision_not_expected')) throw error;
          log.warn({ evacuationId: id, decision, actor, why: error.message }, 'signal ignored');
        }
      }),

    draftEvacuationNotice: (id, status) => run(id, () => draftEvacuationNotice(platform, id, status)),
  };
}

function requestFor(
  { source, destination, options }: EvacuationRecord,
  { id, cell }: OrganizationRecord,
): MoveRequest {
  if (cell !== source)
    throw new Obstructed('elsewhere', 'not_movable', `Organization ${id} is in cell ${cell}.`);
  // The evacuation's approval stands for that of each move.
  return { ...options.move, to: destination, autoApprove: true };
}

/** Skips the organization if `work` finds that it cannot move. */
async function orSkip(
  { control }: Platform,
  id: string,
  organizationId: string,
  work: () => Promise<void>,
): Promise<void> {
  try {
    await work();
  } catch (error) {
    const erased = error instanceof Refusal && error.code === 'organization_not_found';
    if (!erased && !(error instanceof Obstructed)) throw error;
    const skip =
      error instanceof Obstructed
        ? { obstacle: error.obstacle, why: error.message }
        : { obstacle: 'elsewhere' as const, why: `Organization ${organizationId} has been erased.` };
    await skipPending(control, id, skip, organizationId);
  }
}

async function plan(evacuation: EvacuationRecord, requester: Requester, signal: AbortSignal): Promise<void> {
  const { id, source, options } = evacuation;
  const { platform } = requester;
  const { control } = platform;
  let cursor: string | undefined;
  do {
    signal.throwIfAborted();
    if ((await getEvacuation(control, id)).status !== 'planning') return;
    const page = await listEvacuees(control, id, { state: 'pending', cursor, limit: PAGE });
    for (const { organizationId } of page) {
      await orSkip(platform, id, organizationId, async () => {
        const organization = await getOrganization(control, organizationId);
        await requireMovable(control, organization, requestFor(evacuation, organization), requester);
      });
    }
    cursor = page.at(-1)?.position;
  } while (cursor);

  const remaining = await survey(platform, source);
  const status = options.autoApprove || options.move.dryRun ? 'running' : 'awaiting_approval';
  await changeEvacuation(control, id, (tx) => savePlan(tx, id, status, remaining));
}

/** Takes in the moves that have ended, and returns how many more may start. The evacuation must be locked. */
async function vacancies(tx: Session, { id, options, cause, abortedBy }: EvacuationRecord): Promise<number> {
  const { moving, failed } = await settleEvacuees(tx, id, abortedBy !== null);
  if (cause) return 0;
  if (failed < (options.maxFailures ?? Infinity)) return options.concurrency - moving;
  const message = `Stopped at the limit of failed moves (${options.maxFailures}).`;
  await stopEvacuation(tx, id, { code: 'evacuation_incomplete', message });
  return 0;
}

async function tend(evacuation: EvacuationRecord, requester: Requester): Promise<void> {
  const { id, cause, abortedBy } = evacuation;
  const { platform } = requester;
  const { control } = platform;
  if (cause) await skipPending(control, id, { obstacle: 'stopped', why: cause.message });

  const free = await changeEvacuation(control, id, vacancies);
  const next = await listEvacuees(control, id, { state: 'pending', limit: Math.max(free, 1) });
  for (const { organizationId } of next.slice(0, free))
    await orSkip(platform, id, organizationId, () => startMove(id, organizationId, requester));
  if (next.length > 0) return;

  const moves = await evacuationMoves(control, id);
  if (moves.length === 0) return conclude(platform, evacuation);
  if (!abortedBy) return;
  for (const move of moves) if (!move.outcome) await abortOperation(move, { ...requester, actor: abortedBy });
}

/** Checks everything again under the lock, since an abort or an attempt that timed out may have come between. */
function startMove(id: string, organizationId: string, requester: Requester): Promise<void> {
  return changeOrganization(requester.platform.control, organizationId, async (tx, organization) => {
    const evacuation = await lockEvacuation(tx, id);
    if ((await vacancies(tx, evacuation)) === 0 || !(await isPending(tx, id, organizationId))) return;
    const move = await admitMove(tx, organization, requestFor(evacuation, organization), requester);
    await attachMove(tx, id, organizationId, move.id);
    const approver = evacuation.decisions.at(-1)!.actor;
    await auditOperation(tx, move, 'evacuated', approver, { evacuationId: id });
  });
}

async function conclude(platform: Platform, { id, source }: EvacuationRecord): Promise<void> {
  const remaining = await survey(platform, source);
  await changeEvacuation(platform.control, id, async (tx, { cause, options }) => {
    await finishEvacuation(
      tx,
      id,
      cause ?? shortfall(options, await tallyEvacuees(tx, id), remaining),
      remaining,
    );
  });
}

/** Asks the cell as well as the control database, which knows nothing of tenants that were never adopted. */
async function survey(platform: Platform, name: string): Promise<NonNullable<Evacuation['remaining']>> {
  const cell = platform.cell(name);
  const tenants = await listTenants(cell.db, (await loadSchema(platform, cell)).tables[0]!);
  const { homed, sourceCopies } = await cellContents(platform.control, name);
  const known = new Set(homed);
  return {
    organizations: sampleOf(homed),
    unadopted: sampleOf(tenants.filter((id) => !known.has(id))),
    sourceCopies,
  };
}
