import {
  allHandlersFinished,
  ApplicationFailure,
  CancellationScope,
  condition,
  continueAsNew,
  defineSignal,
  isCancellation,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { Blocker, BlockerKind } from '../domain/blockers';
import { outlasts, WAITING_KINDS, WAIVABLE_KINDS } from '../domain/drain';
import { isErrorCode } from '../domain/errors';
import type { NoticeStatus } from '../domain/hooks';
import { SYSTEM, type Actor } from '../domain/lifecycle';
import {
  abortBy,
  ANSWERS,
  BRIEF_MS,
  DECISIONS,
  finalStatus,
  type Decision,
  type Failure,
  type FinalStatus,
  type OperationRef,
  type Outcome,
  type Status,
} from '../domain/operation';
import { Display } from './display';
import { decideUpdate, statusQuery, type OperationInput, type Situation } from './messages';
import { notify } from './notice';
import { brief, long } from './steps';

type WaitingStep =
  | 'startCapture'
  | 'copyStores'
  | 'recopyStores'
  | 'foreseeBlockers'
  | 'drainJobs'
  | 'confirmReadOnly'
  | 'sealSource'
  | 'syncStores'
  | 'applyLastRound'
  | 'awaitReplicas'
  | 'sealEverywhere';

export const SIGNALLER: Actor = { type: 'automation', name: 'temporal signal' };

// Temporal terminates a workflow at 51,200 events, 50 MB or 10,000 signals, which could leave a freeze in place.
const MOST_EVENTS = 10_000;
const MOST_BYTES = 10_000_000;
const OVERGROWN: Failure = {
  code: 'history_too_long',
  message:
    'It was sent so many decisions or signals that its workflow history grew too long. Start it again.',
};

function isOvergrown(): boolean {
  return workflowInfo().historyLength > MOST_EVENTS || workflowInfo().historySize > MOST_BYTES;
}

/** Stands between an operation and its operator: takes decisions, escalates what is stuck, and aborts. */
export class Supervisor {
  readonly operation: OperationRef;
  waived: BlockerKind[] = [];

  readonly #scope = new CancellationScope();
  readonly #display: Display;
  #phase: Status;
  /** What a step is waiting for, before anyone is asked. */
  #blockers: Blocker[] = [];
  #question?: { status: Status; blockers: Blocker[] };
  #answer?: Decision;
  #settled = false;
  #finishing = false;

  constructor(
    private readonly input: OperationInput,
    phase: Status = 'preflight',
  ) {
    this.operation = { id: input.id, organizationId: input.organizationId };
    this.#phase = phase;
    this.#display = new Display(this.operation);
    this.#show();
    // All are registered now. A signal with no handler would be buffered, and act at some later step.
    setHandler(statusQuery, () => this.#situation());
    setHandler(decideUpdate, (decision, actor) => this.#decide(decision, actor), {
      validator: (decision, _actor) => this.#requireExpected(decision),
    });
    for (const decision of DECISIONS) {
      setHandler(defineSignal(decision), () =>
        this.#decide(decision, SIGNALLER).catch((error: unknown) =>
          CancellationScope.nonCancellable(() =>
            brief.recordIgnored(this.operation, decision, SIGNALLER, failureOf(error).message),
          ),
        ),
      );
    }
  }

  /** The status to return to once the operator has answered. */
  get phase(): Status {
    return this.#phase;
  }

  set phase(phase: Status) {
    this.#phase = phase;
    this.#show();
  }

  /** Runs the steps that can still be undone. The control database has the last word on whether they were. */
  async decide(steps: () => Promise<void>): Promise<Outcome> {
    try {
      if (this.input.revived) return await brief.abandon(this.operation, abortBy(SYSTEM), SYSTEM);
      void CancellationScope.nonCancellable(() => this.#undoIfOvergrown());
      await this.#scope.run(steps);
      return 'committed';
    } catch (error) {
      return await CancellationScope.nonCancellable(() =>
        brief.abandon(this.operation, failureOf(error), SYSTEM),
      );
    } finally {
      this.#settled = true;
      this.#blockers = [];
      this.#show();
    }
  }

  /** Runs the steps that follow the outcome. Signals may go on coming while one is stuck, so a new run can take over. */
  conclude(steps: () => Promise<FinalStatus>): Promise<FinalStatus> {
    const renew = async (): Promise<never> => {
      // Once the end is recorded, a later operation may have begun, and these steps must not start over.
      await condition(() => isOvergrown() && !this.#finishing);
      return continueAsNew({ ...this.input, revived: true });
    };
    return CancellationScope.nonCancellable(() => Promise.race([steps(), renew()]));
  }

  /** Repeats a step until nothing blocks it, and asks the operator whenever that takes too long. */
  async clear(step: WaitingStep, ignoring: BlockerKind[] = []): Promise<void> {
    const { escalateAfterMs } = this.input.options;
    const wait = async (steps: typeof long, patienceMs: number | null): Promise<Blocker[]> => {
      this.#blockers = await steps[step](this.operation, {
        patienceMs,
        waived: [...this.waived, ...ignoring],
      });
      this.#show();
      return this.#blockers;
    };

    let blockers = await wait(brief, Math.min(BRIEF_MS, escalateAfterMs));
    const hopeless = blockers.some((blocker) => outlasts(blocker, Date.now() + escalateAfterMs));
    if (blockers.length > 0 && !hopeless)
      blockers = await wait(long, Math.max(escalateAfterMs - BRIEF_MS, 0));

    while (blockers.length > 0) {
      const answer = await this.ask('escalated', blockers, () => wait(long, null));
      if (!answer) return;
      // Before the freeze, a kill gives up only on what the operator was shown.
      const shown = new Set([...this.waived, ...WAITING_KINDS, ...blockers.map(({ kind }) => kind)]);
      const frozen = this.phase === 'draining' || this.phase === 'switching';
      if (answer === 'kill') this.waived = WAIVABLE_KINDS.filter((kind) => frozen || shown.has(kind));
      blockers = await wait(long, escalateAfterMs);
    }
  }

  /** Waits for the operator's answer while `meanwhile` runs. If that ends first, there is none. */
  async ask(
    status: NoticeStatus,
    blockers: Blocker[],
    meanwhile: () => Promise<unknown>,
  ): Promise<Decision | undefined> {
    this.#answer = undefined;
    this.#pose({ status, blockers });
    this.#display.rows = await brief.report(this.operation, { status, blockers });
    this.#show();
    await notify(this.operation, status, blockers);

    const scope = new CancellationScope();
    const running = scope.run(meanwhile);
    try {
      await Promise.race([running, condition(() => this.#answer !== undefined)]);
    } finally {
      this.#pose(undefined);
      scope.cancel();
      await Promise.allSettled([running]);
    }
    await condition(allHandlersFinished);
    if (!this.#answer) await brief.report(this.operation, { status: this.phase, blockers: [] });
    return this.#answer;
  }

  /** Records the end. A failed operation fails its workflow too, so that it stands out in Temporal. */
  async finish(afterwards?: () => Promise<unknown>): Promise<FinalStatus> {
    this.#finishing = true;
    const cause = await brief.finish(this.operation);
    const status = (this.phase = finalStatus(cause));
    this.#display.log('operation ended');
    if (status === 'failed') await notify(this.operation, status);
    await afterwards?.();
    await condition(allHandlersFinished);
    if (status === 'failed') throw ApplicationFailure.nonRetryable(cause?.message, cause?.code);
    return status;
  }

  #situation(): Situation {
    const { status = this.phase, blockers = this.#blockers } = this.#question ?? {};
    return { status, blockers, expects: this.#settled ? [] : (ANSWERS[status] ?? ['abort']) };
  }

  #pose(question: { status: Status; blockers: Blocker[] } | undefined): void {
    this.#question = question;
    this.#show();
  }

  #show(): void {
    this.#display.show(this.#situation());
  }

  #requireExpected(decision: Decision): void {
    const { status, expects } = this.#situation();
    if (expects.includes(decision)) return;
    const why = this.#settled
      ? 'its outcome is decided'
      : `it is ${status} and takes only ${expects.join(', ')}`;
    throw ApplicationFailure.nonRetryable(`Cannot ${decision}: ${why}.`, 'decision_not_expected');
  }

  async #decide(decision: Decision, actor: Actor): Promise<void> {
    if (decision !== 'abort') {
      this.#requireExpected(decision);
      this.#answer = decision;
      this.#pose(undefined);
      await brief.recordDecision(this.operation, decision, actor, this.phase);
    } else if (!(await this.#undo(abortBy(actor), actor))) {
      throw ApplicationFailure.nonRetryable('Cannot abort: its outcome is decided.', 'decision_not_expected');
    }
  }

  async #undoIfOvergrown(): Promise<void> {
    await condition(isOvergrown);
    if (!this.#settled) await this.#undo(OVERGROWN, SYSTEM);
  }

  /** Returns false if it is too late. */
  async #undo(cause: Failure, actor: Actor): Promise<boolean> {
    if ((await brief.abandon(this.operation, cause, actor)) !== 'undone') return false;
    this.#settled = true;
    this.#scope.cancel();
    return true;
  }
}

export function failureOf(error: unknown): Failure {
  if (isCancellation(error)) return { code: 'operation_ended', message: 'Its workflow was cancelled.' };
  if (error instanceof ApplicationFailure && isErrorCode(error.type))
    return { code: error.type, message: error.message };
  if (error instanceof TemporalFailure && error.cause) return failureOf(error.cause);
  return { code: 'internal', message: error instanceof Error ? error.message : 'Unknown error.' };
}
