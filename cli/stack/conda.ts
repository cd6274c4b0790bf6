import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { parse } from 'yaml';

function packages(): string[] {
  const file = join(dirname(require.resolve('cellwright/package.json')), 'environment.yml');
  return (parse(readFileSync(file, 'utf8')) as { dependencies: string[] }).dependencies;
}

/** Where the packages of environment.yml are once installed. A change to the list gives a new place. */
export function environmentPrefix(cache: string): string {
  return join(cache, `servers-${createHash('sha256').update(packages().join()).digest('hex').slice(0, 8)}`);
}

/**
 * An environment cannot be renamed, so each attempt installs in a place of its own, and `prefix` becomes a
 * link to the first that finishes. An interrupted or concurrent attempt is never seen half done.
 */
export async function installEnvironment(installer: string, prefix: string): Promise<void> {
  // Root runs PostgreSQL under another account, which must be able to read all this whatever root's umask.
  if (mkdirSync(dirname(prefix), { recursive: true })) chmodSync(dirname(prefix), 0o755);
  const attempt = mkdtempSync(`${prefix}-`);
  chmodSync(attempt, 0o755);

  const target = join(attempt, 'env');
  const create = [
    'create',
    '--yes',
    '--quiet',
    '--prefix',
    target,
    '--override-channels',
    '--channel',
    'conda-forge',
  ];
  try {
    await promisify(execFile)('/bin/sh', [
      '-c',
      'umask 022; exec "$@"',
      'sh',
      installer,
      ...create,
      ...packages(),
    ]);
    symlinkSync(target, prefix);
  } catch (error) {
    rmSync(attempt, { recursive: true, force: true });
    if (existsSync(prefix)) return;
    const { stderr, message } = error as Error & { stderr?: string };
    throw new Error(`${installer} could not install the local stack's servers:\n${stderr || message}`, {
      cause: error,
    });
  }
}
