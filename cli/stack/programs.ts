import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';

export interface Programs {
  postgres: string;
  valkey: string;
  temporal: string;
}

export async function findPrograms(): Promise<Programs> {
  const cache = process.getuid?.() === 0 ? '/var/cache' : join(homedir(), '.cache');
  const prefix = join(cache, 'cellwright', 'servers');
  if (!existsSync(prefix)) {
    execFileSync('micromamba', [
      'create',
      '-qy',
      '-p',
      prefix,
      '-f',
      join(__dirname, __filename.endsWith('.ts') ? '../..' : '../../..', 'environment.yml'),
    ]);
  }
  const bin = join(prefix, 'bin');
  return {
    postgres: join(bin, 'postgres'),
    valkey: join(bin, 'valkey-server'),
    temporal: join(bin, 'temporal'),
  };
}
