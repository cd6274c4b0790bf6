import { spawn } from 'node:child_process';
import { randomBytes, randomInt } from 'node:crypto';
import { closeSync, existsSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import getPort, { portNumbers } from 'get-port';
import type { Account } from './account';

export const HOST = '127.0.0.1';

const START_TIMEOUT_MS = 120_000;
const STOP_TIMEOUT_MS = 30_000;
const LOG_TAIL_LINES = 15;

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
  /** Added to our own environment. */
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
  const log = openSync(logFile, 'w', 0o600);
  const directory = openSync(launch.directory, 'r');
  const child = spawn('/bin/sh', ['-c', TETHER, 'sh', launch.stopSignal, ...launch.command], {
    ...launch.account,
    env: { ...process.env, ...launch.env },
    cwd: '/',
    stdio: ['pipe', log, log, directory],
    // Out of reach of Ctrl-C, so that the servers' clients can finish first.
    detached: true,
  });
  closeSync(log);
  closeSync(directory);

  let ending: string | undefined;
  const ended = new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(error.message));
    child.once('exit', (code, signal) => resolve(`it exited with ${signal ?? `status ${code}`}`));
  }).then((how) => (ending = how));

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
      await sleep(50);
    }
  }
}

/** A free port: the one recorded in `file` where possible, so that URLs survive a restart. */
export async function choosePort(file: string): Promise<number> {
  // Below the ephemeral range, where an outgoing connection could take the port of a stopped server.
  const first = randomInt(10_000, 32_000);
  const previous = existsSync(file) ? [Number(readFileSync(file, 'utf8'))] : [];
  const port = await getPort({ host: HOST, port: [...previous, ...portNumbers(first, first + 100)] });
  writeFileSync(file, String(port));
  return port;
}

/** The password recorded in `file`, made up on first use. */
export function choosePassword(file: string): string {
  if (!existsSync(file)) writeFileSync(file, randomBytes(16).toString('hex'), { mode: 0o600 });
  return readFileSync(file, 'utf8');
}
