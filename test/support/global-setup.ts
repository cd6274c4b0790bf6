import { mkdirSync, readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { startStack, type Stack } from '../../cli/stack';
import { isRunning } from '../../cli/stack/processes';

declare global {
  var testStack: { stack: Stack; directory: string };
}

// One directory for each run, named by its process.
const runs = join(__dirname, '../../.cellwright/test-runs');

export default async function startServers() {
  mkdirSync(runs, { recursive: true });
  const interrupted = readdirSync(runs).filter((pid) => !isRunning(Number(pid)));
  for (const pid of interrupted) rmSync(join(runs, pid), { recursive: true, force: true, maxRetries: 5 });

  const directory = join(runs, String(process.pid));
  const stack = await startStack({ directory, fsync: false });
  globalThis.testStack = { stack, directory };
  process.env.CELLWRIGHT_TEST_SERVERS = JSON.stringify(stack);
}
