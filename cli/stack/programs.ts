import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { environmentPrefix, installEnvironment } from './conda';
import { postgresAccount, spawnOptions, type Account } from './processes';

/** The path of each server. PostgreSQL's has the matching `initdb` beside it. */
export type Programs = Record<'postgres' | 'valkey' | 'temporal', string>;

interface Requirement {
  title: string;
  names: string[];
  suits(path: string): Promise<boolean>;
}

const POSTGRES_VERSIONS = [18, 17, 16, 15];

const REQUIREMENTS: Record<keyof Programs, Requirement> = {
  postgres: {
    title: 'PostgreSQL 15 to 18',
    names: ['postgres'],
    suits: async (path) =>
      existsSync(join(dirname(path), 'initdb')) &&
      POSTGRES_VERSIONS.includes(await version(path, /\(PostgreSQL\) (\d+)/, postgresAccount())),
  },
  valkey: {
    title: 'Valkey (or Redis 7 or later)',
    names: ['valkey-server', 'redis-server'],
    suits: async (path) => (await version(path, / v=(\d+)/)) >= 7,
  },
  temporal: {
    title: 'the Temporal CLI (with server 1.28 or later)',
    names: ['temporal'],
    suits: async (path) => (await version(path, /Server 1\.(\d+)/)) >= 28,
  },
};

let found: Promise<Programs> | undefined;

export function findPrograms(): Promise<Programs> {
  const { PATH = '', MAMBA_EXE, CONDA_EXE, XDG_CACHE_HOME } = process.env;
  const directories = [
    ...PATH.split(delimiter).filter(Boolean),
    // Debian keeps PostgreSQL off PATH, and an installer may be only a shell function that calls these.
    ...POSTGRES_VERSIONS.map((major) => `/usr/lib/postgresql/${major}/bin`),
    ...[MAMBA_EXE, CONDA_EXE].flatMap((path) => (path ? dirname(path) : [])),
  ];
  // Root's home is closed to the account that runs PostgreSQL for it.
  const caches = process.getuid?.() === 0 ? '/var/cache' : XDG_CACHE_HOME || join(homedir(), '.cache');
  return (found ??= findOrInstall(directories, resolve(caches, 'cellwright')));
}

/** Prefers the programs in `directories`, and installs into `cache` when one is missing. */
export async function findOrInstall(directories: string[], cache: string): Promise<Programs> {
  const prefix = environmentPrefix(cache);
  const installed = existsSync(prefix);
  const programs = await search([...directories, join(prefix, 'bin')]);
  const { postgres, valkey, temporal } = programs;
  if (postgres && valkey && temporal) return { postgres, valkey, temporal };

  const missing = Object.entries(REQUIREMENTS).flatMap(([key, { title }]) => (key in programs ? [] : title));
  const problem = `The local stack needs ${new Intl.ListFormat('en').format(missing)}`;
  if (installed)
    throw new Error(`${problem}, but the copy in ${prefix} does not run. Delete ${cache} and try again.`);

  if (!existsSync(prefix)) {
    const installer = inDirectories(['micromamba', 'mamba', 'conda'], directories)[0];
    if (!installer) {
      throw new Error(
        `${problem}. Cellwright installs what is missing by itself once micromamba, mamba or conda is on PATH. ` +
          `To get micromamba, run:\n\n  "\${SHELL}" <(curl -L micro.mamba.pm/install.sh)\n`,
      );
    }
    process.stderr.write(`${problem}. Installing from conda-forge into ${cache}, this once.\n`);
    await installEnvironment(installer, prefix);
  }
  return findOrInstall(directories, cache);
}

async function search(directories: string[]): Promise<Partial<Programs>> {
  const programs: Partial<Programs> = {};
  for (const [key, requirement] of Object.entries(REQUIREMENTS)) {
    for (const path of inDirectories(requirement.names, directories)) {
      // PostgreSQL's siblings are beside the target of a link. Redis acts by the name it is called by.
      const program = key === 'postgres' ? realpathSync(path) : path;
      if (!(await requirement.suits(program))) continue;
      programs[key as keyof Programs] = program;
      break;
    }
  }
  return programs;
}

function inDirectories(names: string[], directories: string[]): string[] {
  return names.flatMap((name) => directories.map((directory) => resolve(directory, name))).filter(existsSync);
}

/** The number that `pattern` picks from `--version`, or NaN if the account cannot run the program. */
async function version(path: string, pattern: RegExp, account?: Account): Promise<number> {
  try {
    const { stdout } = await promisify(execFile)(path, ['--version'], spawnOptions(account));
    return Number(pattern.exec(stdout)?.[1]);
  } catch {
    return NaN;
  }
}
