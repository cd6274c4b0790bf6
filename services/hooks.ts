import { setTimeout as sleep } from 'node:timers/promises';
import type { Blocker } from '../domain/blockers';
import type { Config } from '../domain/config';
import { describeBlocker } from '../domain/drain';
import { refuseIfAny } from '../domain/errors';
import type { HookCall } from '../domain/hooks';
import { postSigned } from './webhook';

const NOT_YET = 202;
// The first repeats are quick, since they may lie inside a pause.
const FIRST_REST_MS = 20;
const LONGEST_REST_MS = 2000;

interface Terms {
  signal?: AbortSignal;
  /** No repeat starts after this long. A call under way may still end. */
  patienceMs?: number;
  /** Asked before each call. Once it says no, the hook counts as done. */
  isWanted?: () => Promise<boolean>;
}

/** Calls every hook at once, and each again until it is done. */
export function callHooks(
  { hooks }: Config,
  { key, ...payload }: HookCall,
  { signal, patienceMs = Infinity, isWanted }: Terms,
): { blockers: () => Blocker[]; ended: Promise<unknown> } {
  const deadline = performance.now() + patienceMs;
  const pending = new Map(hooks.map(({ name }) => [name, 'has not answered yet']));

  async function insist(hook: Config['hooks'][number]): Promise<void> {
    for (let restMs = FIRST_REST_MS; !isWanted || (await isWanted()); restMs *= 1.5) {
      const { ok, status, summary } = await postSigned(hook, `${key}_${hook.name}`, payload, signal);
      if (ok && status !== NOT_YET) break;
      if (signal?.aborted) return;
      pending.set(hook.name, summary);
      if (performance.now() >= deadline) return;
      await sleep(Math.min(restMs, LONGEST_REST_MS));
    }
    pending.delete(hook.name);
  }

  return {
    blockers: () =>
      [...pending].map(([worker, summary]) => ({
        kind: 'hook',
        worker,
        detail: `${payload.type} ${summary}`,
      })),
    ended: Promise.all(hooks.map(insist)),
  };
}

/** For a step that has no operator to ask. It fails, and so shows why, if a hook is not done in time. */
export async function requireHooks(
  config: Config,
  call: HookCall,
  terms: Terms & { patienceMs: number },
  heading = 'Not every hook is done',
): Promise<void> {
  const { blockers, ended } = callHooks(config, call, terms);
  await ended;
  refuseIfAny('unavailable', heading, blockers().map(describeBlocker));
}
