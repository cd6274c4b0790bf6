import { setTimeout as sleep } from 'node:timers/promises';
import { readBacklog } from '../../db/cell/move/changes';
import { runRound, type RoundOptions } from '../../db/cell/move/round';
import { takeOver, type Transfer } from '../../db/cell/move/transfer';
import { withSnapshot } from '../../db/cell/sessions';
import { getOperation } from '../../db/control/operations';
import { addRows } from '../../db/control/progress';
import type { Blocker } from '../../domain/blockers';
import { BRIEF_MS, type Wait } from '../../domain/operation';
import { requireUndecided, type Attempt } from '../attempt';
import { earlierWriters, untilClear, type Check } from '../waiting';
import { onRoute, type MoveAttempt } from './route';

// A round of this many changes takes a fraction of a second. A local activity must not start a larger one.
const BRIEF_ROUND = 5000;
// The copy is close behind once a round is this quick, or so small that none could be much quicker.
const QUICK_ROUND_MS = 200;
const SMALL_ROUND = 1000;
const IDLE_MS = 100;

/** Keeps an attempt's copy following the source, one round at a time. */
export class Follower {
  #transfer?: Transfer;
  #handoverWriters?: Check;

  constructor(readonly attempt: MoveAttempt) {}

  /** Works on the copy as its only writer. */
  own<T>(work: (transfer: Transfer) => Promise<T>): Promise<T> {
    return onRoute(this.attempt, async (route) => {
      this.#transfer ??= await takeOver(route, this.attempt.operation.epoch);
      return work(this.#transfer);
    });
  }

  /** Runs a round if one is needed. With `untilClose`, reports lag unless such a round would fit in a pause. */
  async catchUp(patienceMs: Wait['patienceMs'] = null, untilClose = false): Promise<Blocker[]> {
    const { changes, writers } = await this.#survey();
    if (writers.length > 0 || changes === 0) return writers;
    const lag: Blocker[] = [{ kind: 'lag', detail: `the copy was ${changes} changes behind the source` }];
    if (changes > BRIEF_ROUND && (patienceMs ?? Infinity) <= BRIEF_MS) return lag;

    const started = performance.now();
    await this.own((transfer) => this.#round(transfer));
    return untilClose && changes > SMALL_ROUND && performance.now() - started > QUICK_ROUND_MS ? lag : [];
  }

  /** The last round. Whatever is logged after it is a neighbour's row with no owner yet, unless it is a handover. */
  async finish(patienceMs: Wait['patienceMs']): Promise<Blocker[]> {
    const blockers = await this.catchUp(patienceMs);
    if (blockers.length > 0) return blockers;
    const { platform, operation } = this.attempt;
    const { handed } = await readBacklog(platform.cell(operation.source).db, operation.organizationId);
    return handed ? this.finish(patienceMs) : [];
  }

  /** Brings the copy to a new snapshot of the source, and keeps that snapshot for `use`. */
  async atSnapshot<T>(
    use: (transfer: Transfer, snapshot: string) => Promise<T>,
    copied?: RoundOptions['copied'],
  ): Promise<T> {
    await untilClear(this.attempt, null, async () => (await this.#survey()).writers);
    return this.own((transfer) =>
      withSnapshot(transfer.source, async (snapshot) => {
        await this.#round(transfer, { snapshot, copied });
        return use(transfer, snapshot);
      }),
    );
  }

  async #survey(): Promise<{ changes: number; writers: Blocker[] }> {
    const { platform, operation } = this.attempt;
    const source = platform.cell(operation.source);
    // Taking over comes first: until then, an earlier attempt could still be changing the log.
    const { changes, handed } = await this.own(() => readBacklog(source.db, operation.organizationId));
    if (!handed) return { changes, writers: [] };
    this.#handoverWriters ??= earlierWriters(this.attempt, source, 'all');
    return { changes, writers: await this.#handoverWriters() };
  }

  async #round(transfer: Transfer, options?: RoundOptions): Promise<void> {
    const growth = await runRound(transfer, options);
    this.#handoverWriters = undefined;
    if (growth !== 0) await addRows(this.attempt.platform.control, this.attempt.operation.id, growth);
  }
}

/** Something to do between polls, so that a long wait does not end in a long last round. */
export function keepingUp(attempt: Attempt): (() => Promise<unknown>) | undefined {
  const { operation } = attempt;
  if (operation.kind !== 'move') return undefined;
  const follower = new Follower({ ...attempt, operation });
  return () => follower.catchUp();
}

/** Runs rounds until it is cancelled, or the move is undone. */
export async function keepUp(attempt: MoveAttempt): Promise<never> {
  const follower = new Follower(attempt);
  for (;;) {
    requireUndecided(await getOperation(attempt.platform.control, attempt.operation.id));
    await follower.catchUp();
    await sleep(IDLE_MS, null, { signal: attempt.signal });
  }
}
