import { join } from 'node:path';
import { lockDirectory } from './directory';
import { startPostgres } from './postgres';
import type { Server } from './server';
import { startTemporal } from './temporal';
import { startValkey } from './valkey';

export type CellName = 'eu-1' | 'eu-2';

export interface StackOptions {
  /** Holds all data and logs. A later stack on the same directory carries on with them. */
  directory: string;
  /** Whether PostgreSQL waits for the disk. On by default. */
  fsync?: boolean;
}

export interface Stack {
  temporalAddress: string;
  temporalUiUrl: string;
  /** The superuser's URL for each cluster. */
  postgres: Record<'control' | CellName, string>;
  valkey: Record<CellName, string>;
  stop(): Promise<void>;
}

/** Starts Temporal, a control database and two cells on loopback. They end with this process at the latest. */
export async function startStack({ directory, fsync }: StackOptions): Promise<Stack> {
  const unlock = lockDirectory(directory);
  const starting = [
    startTemporal({ directory: join(directory, 'temporal') }),
    startPostgres({ directory: join(directory, 'postgres-control'), fsync }),
    startPostgres({ directory: join(directory, 'postgres-eu-1'), fsync }),
    startPostgres({ directory: join(directory, 'postgres-eu-2'), fsync }),
    startValkey({ directory: join(directory, 'valkey-eu-1') }),
    startValkey({ directory: join(directory, 'valkey-eu-2') }),
  ] as const;

  let stopped: Promise<void> | undefined;
  function stop(): Promise<void> {
    // A server that failed to start has nothing to stop.
    return (stopped ??= Promise.allSettled(
      starting.map(async (server: Promise<Server>) => (await server).stop()),
    ).then(unlock));
  }

  try {
    const [temporal, control, postgres1, postgres2, valkey1, valkey2] = await Promise.all(starting);
    return {
      temporalAddress: temporal.address,
      temporalUiUrl: temporal.uiUrl,
      postgres: { control: control.url, 'eu-1': postgres1.url, 'eu-2': postgres2.url },
      valkey: { 'eu-1': valkey1.url, 'eu-2': valkey2.url },
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}
