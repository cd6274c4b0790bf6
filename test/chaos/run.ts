import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { CELLS, type CellName } from '../support/deployment';
import { addOrganization, rowsOf } from '../support/forge';
import { until } from '../support/servers';
import { brokenPromises, disturbances, lastingLeftovers, TOKEN, type Subject } from './checker';
import type { Fault } from './faults';
import type { Rig } from './rig';
import { Operator, type Scenario } from './scenarios';

export interface Trial {
  scenario: Scenario;
  point: string;
  fault: Fault;
  /** Lets the worker go on first, so that the fault lands inside the next step. */
  delayMs?: number;
}

/** Seeds and adopts organizations for later trials to take. */
export async function stock({ deployment }: Rig, count: number) {
  const ids: string[] = [];
  while (ids.length <= count) ids.push(await addOrganization(deployment, { issues: 40, adopt: false }));
  await deployment.ok('adopt', '--cell', 'eu-1');
  return {
    neighbours: { 'eu-1': ids.pop()!, 'eu-2': await addOrganization(deployment, { cell: 'eu-2' }) },
    ids,
  };
}

async function watchOver(rig: Rig, id: string, home: CellName, restMs: number) {
  const seeded = (await rowsOf(rig.deployment, home, id)).filter((row) => !row.match(TOKEN));
  const { ledger, stop } = rig.application.write(id, restMs);
  return { subject: { id, seeded, ledger, homes: [home] } as Subject, stop };
}

async function play(operator: Operator, { scenario, point, fault, delayMs }: Trial): Promise<string[]> {
  const { rig, id } = operator;
  let armed = !scenario.abortAt;
  let dealt: ReturnType<Fault['deal']> | undefined;
  let held: Promise<void> | undefined;
  const strike = (worker: ChildProcess) =>
    new Promise<void>((release) => {
      if (delayMs) release();
      dealt = sleep(delayMs ?? 0)
        .then(() => fault.deal({ operator, kind: scenario.kind, worker, release }))
        .finally(release);
    });
  rig.listeners.set(id, async (reached, worker) => {
    if (!armed && reached === scenario.abortAt) {
      armed = true;
      await operator.decide(await operator.latest(scenario.kind), 'abort');
    } else if (armed && reached === point) await (held ??= strike(worker));
  });

  const last = await scenario.play(operator);
  await until(() => dealt !== undefined, `the point ${point}`);
  await (
    await dealt
  )?.();
  return last?.status === scenario.ends || fault.undoes ? [] : [`${id} ended as ${JSON.stringify(last)}`];
}

/** Plays trials side by side under writes, each on an organization of its own, and returns what went wrong. */
export async function run(
  rig: Rig,
  neighbours: Record<CellName, string>,
  trials: Map<string, Trial>,
  { restMs = 25, tidy = true } = {},
) {
  const around = await Promise.all(CELLS.map((cell) => watchOver(rig, neighbours[cell], cell, 200)));
  const watched = await Promise.all([...trials.keys()].map((id) => watchOver(rig, id, 'eu-1', restMs)));
  const problems: string[] = [];
  try {
    const played = watched.map(async ({ subject }) => {
      const operator = new Operator(rig, subject.id);
      await until(() => subject.ledger.writes.length > 2);
      problems.push(...(await play(operator, trials.get(subject.id)!)));
      subject.homes = operator.homes;
    });
    await Promise.all(played);
    // A worker that has just woken does its worst within a heartbeat or two.
    if (rig.workers.size > 1) await sleep(1000);
  } finally {
    await Promise.all([...around, ...watched].map(({ stop }) => stop()));
    for (const proxy of Object.values(rig.proxies)) proxy.afterNextCommit(undefined);
    await new Operator(rig, '').call('GET', '/readyz');
  }

  for (const { subject } of [...watched, ...around]) problems.push(...(await brokenPromises(rig, subject)));
  for (const { subject } of around) problems.push(...disturbances(subject));
  if (tidy)
    for (const { subject } of [...watched, ...around])
      problems.push(...(await lastingLeftovers(rig, subject)));
  return problems;
}
