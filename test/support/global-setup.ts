import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startStack, type Stack } from '../../cli/stack';

declare global {
  var testStack: { stack: Stack; directory: string };
}

export default async function startServers() {
  const directory = mkdtempSync(join(tmpdir(), 'cellwright-test-'));
  const stack = await startStack({ directory, fsync: false });
  globalThis.testStack = { stack, directory };
  process.env.CELLWRIGHT_TEST_SERVERS = JSON.stringify(stack);
}
