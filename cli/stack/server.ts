import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdirSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { runningProcess, spawnOptions, type Account } from './processes';

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
const POLL_MS = 50;
const LOG_TAIL_LINES = 15;
const PID_FILE = 'server.pid';

export interface Server {
  /** Shuts down and waits for the process to end. Safe to repeat. */
  stop(): Promise<void>;
  /** Starts again after `stop`, on the same port and data. */
  start(): Promise<void>;
  restart(): Promise<void>;
}

interface Launch {
  name: string;
  directory: string;
  command: string[];
  /** Added to our own environment. Without it, the server gets a bare one. */
  env?: Record<string, string>;
  account?: Account;
  stopSignal: 'INT' | 'TERM';
  /** Rejects until the server takes requests. */
  probe(): Promise<unknown>;
}

// Becomes the server, and leaves a watcher that signals it when its standard input closes. The kernel closes
// that pipe however this process ends, even by SIGKILL, so no server outlives us and we need no signal handlers.
const TETHER = `
  signal=$1; shift
  exec 4<&0
  ( (read -r _ <&4; kill -s "$signal" $$) >/dev/null 2>&1 & )
  exec "$@" </dev/null 4<&-
`;

export async function startServer(launch: Launch): Promise<Server> {
  let running: (() => Promise<void>) | undefined;
  const start = async (): Promise<void> => {
    running ??= await run(launch);
  };
  const stop = async (): Promise<void> => {
    await running?.();
    running = undefined;
  };
  await start();
  return { start, stop, restart: () => stop().then(start) };
}

/** Resolves, once the server is ready, with the function that stops it. */
async function run(launch: Launch): Promise<() => Promise<void>> {
  const logFile = join(launch.directory, 'server.log');
  const log = openSync(logFile, 'a', 0o600);
  const directory = openSync(launch.directory, 'r');
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', launch.stopSignal, ...launch.command], {
    ...spawnOptions(launch.account),
    ...(launch.env && { env: { ...process.env, ...launch.env } }),
    stdio: ['pipe', log, log, directory],
    // Out of reach of Ctrl-C, so that the servers' clients can finish first.
    detached: true,
  });
  closeSync(log);
  closeSync(directory);

  await once(child, 'spawn');
  const pidFile = join(launch.directory, PID_FILE);
  writeFileSync(pidFile, String(child.pid));

  let ending: string | undefined;
  const ended = once(child, 'exit').then(([code, signal]) => {
    ending = `it exited with ${signal ?? `status ${code}`}`;
    rmSync(pidFile, { force: true });
  });

  async function stop(): Promise<void> {
    child.kill(`SIG${launch.stopSignal}`);
    const timer = setTimeout(() => child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await ended;
    clearTimeout(timer);
  }

  const deadline = Date.now() + START_TIMEOUT_MS;
  for (;;) {
    try {
      await launch.probe();
      return stop;
    } catch (error) {
      if (ending || Date.now() > deadline) {
        const reason = ending ?? `no answer in ${START_TIMEOUT_MS / 1000} s`;
        await stop();
        const tail = readFileSync(logFile, 'utf8').trimEnd().split('\n').slice(-LOG_TAIL_LINES).join('\n');
        throw new Error(`${launch.name} did not start: ${reason}. The end of ${logFile}:\n${tail}`, {
          cause: error,
        });
      }
      await sleep(POLL_MS);
    }
  }
}

/** Creates a server's directory, waits for any last user of it to finish shutting down, and returns its full path. */
export async function prepareDirectory(path: string): Promise<string> {
  const directory = resolve(path);
  mkdirSync(directory, { recursive: true, mode: 0o700 });
  // Bounded, since after a crash the number may belong to some other process.
  const deadline = Date.now() + STOP_TIMEOUT_MS;
  while (runningProcess(join(directory, PID_FILE)) && Date.now() < deadline) await sleep(POLL_MS);
  return directory;
}
