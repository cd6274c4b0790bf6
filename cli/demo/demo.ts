import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { announce, cellwright, type Deployment, withDeployment } from './deployment';
import { interruptibly } from './interrupt';
import { failuresOf, formatReport, type Report } from './report';
import { longestGapMs, tally } from './tally';
import { Traffic } from './traffic';

/** The first one moves. */
const SEEDS = [
  { name: 'Acme', issues: 50_000 },
  { name: 'Globex', issues: 2000 },
  { name: 'Initech', issues: 500 },
  { name: 'Umbrella', issues: 100 },
];

const MOVING_CLIENTS = 4;
/** How long traffic runs before the move, and again after it. */
const MARGIN_MS = 1500;
const JOB_PATIENCE_MS = 30_000;
const EXIT_INTERRUPTED = 130;
const ERRORS_SHOWN = 10;

type MoveFigures = Pick<Report, 'rowsMoved' | 'moveMs' | 'pauseMs' | 'writesAfterMove'>;

/** Moves a busy organization on a throwaway stack, and checks every promise made to its clients. */
export async function runDemo({ json }: { json: boolean }): Promise<number> {
  const report = await interruptibly(async (signal) => {
    const directory = mkdtempSync(join(tmpdir(), 'cellwright-demo-'));
    try {
      return await withDeployment({ directory, seeds: SEEDS, signal }, (up) => moveUnderLoad(up, signal));
    } finally {
      rmSync(directory, { recursive: true, force: true });
    }
  });
  if (!report) return EXIT_INTERRUPTED;

  const failures = failuresOf(report);
  console.log(json ? JSON.stringify({ ...report, failures }, null, 2) : formatReport(report));
  return failures.length === 0 ? 0 : 1;
}

async function moveUnderLoad(deployment: Deployment, signal: AbortSignal): Promise<Report> {
  const moving = new Traffic(deployment.routerUrl, '1');
  const neighbours = SEEDS.slice(1).map((_, index) => new Traffic(deployment.routerUrl, String(index + 2)));
  const everyone = [moving, ...neighbours];

  let move: MoveFigures;
  try {
    announce(`Writing and running pipelines as ${everyone.length} organizations`);
    for (const traffic of everyone) await traffic.start(traffic === moving ? MOVING_CLIENTS : 1);
    move = await measureMove(deployment, moving, signal);
  } finally {
    await Promise.all(everyone.map((traffic) => traffic.stop()));
  }
  for (const { organizationId, errors } of everyone) {
    for (const error of errors.slice(0, ERRORS_SHOWN))
      announce(`Failed request of organization ${organizationId}: ${error}`);
  }

  announce('Looking for every acknowledged write and accepted job');
  const { postgres } = deployment.stack;
  const stayed = neighbours.flatMap(({ acknowledged }) => acknowledged);
  return {
    ...move,
    ...(await tally(postgres['eu-2'], moving.acknowledged, JOB_PATIENCE_MS, signal)),
    errors: moving.errors.length,
    neighbours: {
      ...(await tally(postgres['eu-1'], stayed, JOB_PATIENCE_MS, signal)),
      errors: neighbours.reduce((sum, { errors }) => sum + errors.length, 0),
    },
  };
}

async function measureMove(
  { configFile }: Deployment,
  moving: Traffic,
  signal: AbortSignal,
): Promise<MoveFigures> {
  await sleep(MARGIN_MS, undefined, { signal });
  const startedAt = performance.now();
  const command = ['move', moving.organizationId, '--to', 'eu-2', '--auto-approve', '--json'];
  const { rows } = JSON.parse(await cellwright(configFile, command, signal)) as { rows: number };
  const moveMs = Math.round(performance.now() - startedAt);
  const writesBefore = moving.acknowledged.length;
  await sleep(MARGIN_MS, undefined, { signal });
  return {
    rowsMoved: rows,
    moveMs,
    writesAfterMove: moving.acknowledged.length - writesBefore,
    pauseMs: longestGapMs(moving.acknowledged, startedAt, performance.now()),
  };
}
