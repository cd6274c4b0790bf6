import { randomBytes } from 'node:crypto';
import type { Endpoint } from '../../domain/hooks';
import { type Listening, startProgram } from './application';

/** Runs the receiver that moves the example's repositories. `repositories` has each cell's directory. */
export async function startHooks(
  directory: string,
  repositories: Record<string, string>,
): Promise<Listening & Endpoint> {
  const secret = `whsec_${randomBytes(32).toString('base64')}`;
  const env = { HOOK_SECRET: secret, REPOSITORIES_DIRS: JSON.stringify(repositories) };
  return { ...(await startProgram("The example's hooks", 'hooks.js', directory, env)), secret };
}
