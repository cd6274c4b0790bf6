import { rmSync } from 'node:fs';

export default async function stopServers() {
  const { stack, directory } = globalThis.testStack;
  await stack.stop();
  rmSync(directory, { recursive: true });
}
