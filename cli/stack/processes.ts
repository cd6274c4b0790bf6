import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';

export interface Account {
  uid: number;
  gid: number;
}

/** PostgreSQL refuses to run as root, so root runs it as `nobody`. Everyone else runs it as themselves. */
export function postgresAccount(): Account | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const id = (flag: string): number => Number(execFileSync('/usr/bin/id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** Servers see none of the user's secrets or settings, and start in a directory that any account can enter. */
export function spawnOptions(account?: Account): Partial<Account> & { cwd: string; env: NodeJS.ProcessEnv } {
  const { HOME, PATH } = process.env;
  return { ...account, cwd: '/', env: { HOME, PATH, LC_ALL: 'C', TZ: 'UTC' } };
}

export function isRunning(pid: number): boolean {
  try {
    return pid > 0 && process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** The process that `pidFile` names, if it still runs. */
export function runningProcess(pidFile: string): number | undefined {
  const pid = existsSync(pidFile) ? Number(readFileSync(pidFile, 'utf8')) : 0;
  return isRunning(pid) ? pid : undefined;
}
