// What the stack keeps on disk beside the servers' own data.
import { randomBytes, randomInt } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import getPort, { clearLockedPorts, portNumbers } from 'get-port';
import { runningProcess } from './processes';

export const HOST = '127.0.0.1';

/** Claims the directory for this process, and returns the function that releases it. */
export function lockDirectory(directory: string): () => void {
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  const file = join(directory, 'stack.pid');
  const owner = runningProcess(file);
  if (owner) {
    throw new Error(
      `A local stack is already running in ${directory}, as process ${owner}. ` +
        `Stop it first, or delete ${file} if that process is something else.`,
    );
  }
  rmSync(file, { force: true });
  writeFileSync(file, String(process.pid), { flag: 'wx' });
  return () => rmSync(file, { force: true });
}

/** A free port: the one recorded in `file` where possible, so that URLs survive a restart. */
export async function choosePort(file: string): Promise<number> {
  // Below the ephemeral range, where an outgoing connection could take the port of a stopped server.
  const first = randomInt(10_000, 32_000);
  const previous = existsSync(file) ? [Number(readFileSync(file, 'utf8'))] : [];
  // get-port would not give this process the same port twice.
  if (previous.length > 0) clearLockedPorts();
  const port = await getPort({ host: HOST, port: [...previous, ...portNumbers(first, first + 100)] });
  writeFileSync(file, String(port));
  return port;
}

/** The password recorded in `file`, made up on first use. */
export function choosePassword(file: string): string {
  if (!existsSync(file)) writeFileSync(file, randomBytes(16).toString('hex'), { mode: 0o600 });
  return readFileSync(file, 'utf8');
}
