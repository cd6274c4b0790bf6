import { getOrganization } from '../db/control/organizations';
import { address, forgetJobs, markRemoved, nextJobs, saveJobs, type InTransit } from '../db/control/transit';
import type { Session } from '../db/postgres';
import { isAmong, type JobKind } from '../domain/blockers';
import { describeBlocker } from '../domain/drain';
import { Refusal } from '../domain/errors';
import type { CarriedJob, JobStore } from '../queues/store';
import { log } from '../services/log';
import type { Platform } from '../services/platform';
import type { Readiness } from '../services/readiness';

const BATCH = 200;

type Carried = InTransit<CarriedJob>;

export interface Lift {
  from: Readiness;
  /** Where they are bound, if that is known. */
  destination?: string;
  kinds: JobKind[];
  /** Runs `save` in a transaction, unless it has become too late to take jobs from this cell. */
  whileAllowed: (save: (tx: Session) => Promise<Carried[]>) => Promise<Carried[]>;
}

/** Takes waiting jobs off a cell. Each is saved before it is removed, so a crash at any point loses none. */
export async function liftJobs(platform: Platform, lift: Lift): Promise<void> {
  const { organizationId, cell, watches } = lift.from;
  for (const [store, watch] of watches) {
    const batch: CarriedJob[] = [];
    const flush = async (): Promise<void> => {
      if (lift.destination) storeOf(platform, lift.destination, store);
      const jobs = batch.splice(0);
      const saved = await lift.whileAllowed((tx) => saveJobs(tx, organizationId, cell.name, store, jobs));
      await removeFromStores(platform, saved);
    };
    for await (const job of watch.export(lift.kinds)) if (batch.push(job) === BATCH) await flush();
    if (batch.length > 0) await flush();
  }
}

/** Returns those that are ours to deliver. The others started meanwhile, and stay with their store. */
async function removeFromStores(platform: Platform, jobs: Carried[]): Promise<Carried[]> {
  const removed = await Promise.all(
    jobs.map(async ({ removed, cell, store, job }) => removed || storeOf(platform, cell, store).remove(job)),
  );
  const ours = jobs.filter((_, index) => removed[index]);
  await markRemoved(platform.control, ours);
  await forgetJobs(
    platform.control,
    jobs.filter((_, index) => !removed[index]),
  );
  return ours;
}

/** Enqueues the jobs in transit in the organization's home, if it is active. Otherwise they wait until it is. */
export async function deliverJobs(platform: Platform, organizationId: string): Promise<void> {
  for (;;) {
    const jobs = await nextJobs<CarriedJob>(platform.control, organizationId, BATCH);
    if (jobs.length === 0) return;
    const { state, cell } = await getOrganization(platform.control, organizationId);
    if (state !== 'active') return;

    const ours = await address(platform.control, await removeFromStores(platform, jobs), cell);
    for (const { store, job, target } of ours) {
      await storeOf(platform, target, store).enqueue(job);
      log.info(
        { organization_id: organizationId, worker: job.worker, jid: job.id, cell: target },
        'job carried',
      );
    }
    await forgetJobs(platform.control, ours);
  }
}

/** Refuses while a cell that the organization has left still has a job of these kinds. */
export async function requireNoneLeft(
  platform: Platform,
  from: Readiness,
  kinds: readonly JobKind[],
): Promise<void> {
  const { cell } = await getOrganization(platform.control, from.organizationId);
  if (cell === from.cell.name) return;
  const { blockers } = await from.jobs();
  const left = blockers.find(({ kind }) => isAmong(kind, [...kinds, 'unreadable']));
  if (!left) return;
  const message = `A job has yet to be carried over from ${from.cell.name}: ${describeBlocker(left)}.`;
  throw new Refusal('unavailable', message);
}

export function storeOf(platform: Platform, cell: string, name: string): JobStore {
  const store = platform.cell(cell).stores.get(name);
  if (store) return store;
  throw new Refusal(
    'invalid_configuration',
    `Jobs cannot be carried to cell ${cell}: add a queue to match ${name}.`,
  );
}
