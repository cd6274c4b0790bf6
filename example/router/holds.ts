import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';

/** About what holding adds to a pause. */
const PROBE_MS = 10;
/** A refusal comes at once, so a probe this slow is being served, and the next request takes its place. */
const PROBE_PATIENCE_MS = 250;
/** Twice the guard's `Retry-After`, so that a client that obeys it finds the same pause remembered. */
const PAUSE_MEMORY_MS = 120_000;

export interface Limits {
  /** From the start of an organization's pause, not from each request: an incident delays only its first writes. */
  ms: number;
  requests: number;
  bytes: number;
}

export interface Refused {
  bytes: number;
  hungUp: AbortSignal;
  /** Sends the request again. False if the guard refused it again. Never rejects. */
  retry(): Promise<boolean>;
}

interface Held extends Refused {
  deadline: number;
  sending: boolean;
  leave: () => void;
}

/** Refused requests wait in one line per organization. Only the first is retried, until one gets through. */
export class Holds {
  readonly held = { requests: 0, bytes: 0 };
  private readonly lines = new Map<string, Set<Held>>();
  private readonly pausedAt = new LRUCache<string, number>({ max: 100_000, ttl: PAUSE_MEMORY_MS });

  constructor(private readonly limits: Limits) {}

  /** Resolves once the request has got through, met a limit or lost its client. */
  async hold(id: string, request: Refused): Promise<void> {
    const { held, limits } = this;
    const pausedAt = this.pausedAt.get(id) ?? performance.now();
    this.pausedAt.set(id, pausedAt);
    const deadline = pausedAt + limits.ms;
    const full = held.requests >= limits.requests || held.bytes + request.bytes > limits.bytes;
    if (full || performance.now() >= deadline || request.hungUp.aborted) return;

    held.requests++;
    held.bytes += request.bytes;
    await new Promise<void>((left) => {
      const line = this.lines.get(id) ?? new Set();
      const leave = (): void => {
        line.delete(entry);
        left();
      };
      const entry = { ...request, deadline, sending: false, leave };
      request.hungUp.addEventListener('abort', leave);
      line.add(entry);
      if (!this.lines.has(id)) void this.probe(id, line);
    });
    held.requests--;
    held.bytes -= request.bytes;
  }

  /** The organization is writable, so its next pause gets the full time. */
  endPause(id: string): void {
    this.pausedAt.delete(id);
  }

  private async probe(id: string, line: Set<Held>): Promise<void> {
    this.lines.set(id, line);
    const waiting = (): Held[] => [...line].filter(({ sending }) => !sending);
    while (line.size > 0) {
      await sleep(PROBE_MS);
      const [first] = waiting();
      const open = first && (await Promise.race([resend(first), sleep(PROBE_PATIENCE_MS, false)]));
      // In order of arrival, but none waits for another's answer. One whose time is up gets a last try.
      for (const held of waiting()) if (open || isOverdue(held)) void resend(held);
    }
    this.lines.delete(id);
  }
}

async function resend(held: Held): Promise<boolean> {
  held.sending = true;
  const through = await held.retry();
  held.sending = false;
  if (through || isOverdue(held)) held.leave();
  return through && !held.hungUp.aborted;
}

function isOverdue({ deadline }: Held): boolean {
  return performance.now() >= deadline;
}
