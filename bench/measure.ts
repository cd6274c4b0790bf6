import { setTimeout as sleep } from 'node:timers/promises';

const PATIENCE_MS = 120_000;

export function quantile(values: number[], share: number): number {
  if (values.length === 0) throw new Error('Nothing was measured.');
  const sorted = values.toSorted((a, b) => a - b);
  const at = (sorted.length - 1) * share;
  return (sorted[Math.floor(at)]! + sorted[Math.ceil(at)]!) / 2;
}

export const median = (values: number[]): number => quantile(values, 0.5);

export async function timed(work: () => Promise<unknown>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

export async function repeat<T>(times: number, work: (turn: number) => Promise<T>): Promise<T[]> {
  const results = [];
  for (let turn = 0; turn < times; turn++) results.push(await work(turn));
  return results;
}

export interface Comparison {
  ours: number;
  theirs: number;
  /** Taken within each pair, so that what slows both for a while cancels out. */
  ratio: number;
}

/** The medians of two rivals. They take turns going first, so that drift and noise fall on both. */
export async function interleave(
  pairs: number,
  ours: () => Promise<number>,
  theirs: () => Promise<number>,
): Promise<Comparison> {
  await ours();
  await theirs();
  const results = await repeat(pairs, async (turn) =>
    turn % 2
      ? { ours: await ours(), theirs: await theirs() }
      : { theirs: await theirs(), ours: await ours() },
  );
  return {
    ours: median(results.map((it) => it.ours)),
    theirs: median(results.map((it) => it.theirs)),
    ratio: median(results.map((it) => it.ours / it.theirs)),
  };
}

export async function until(what: string, test: () => Promise<unknown>, pollMs = 5): Promise<void> {
  const deadline = performance.now() + PATIENCE_MS;
  while (!(await test())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting for ${what}.`);
    await sleep(pollMs);
  }
}
