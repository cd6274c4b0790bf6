const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Turns Ctrl-C and its kin into an abort, so that `work` can clean up. Null if it was cut short. */
export async function interruptibly<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T | null> {
  const controller = new AbortController();
  // Stays on after the first signal, since npm passes along a Ctrl-C that the terminal has already sent us.
  const abort = (): void => controller.abort();
  for (const name of SIGNALS) process.on(name, abort);
  try {
    return await work(controller.signal);
  } catch (error) {
    if (controller.signal.aborted) return null;
    throw error;
  } finally {
    for (const name of SIGNALS) process.off(name, abort);
  }
}
