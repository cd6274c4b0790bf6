import type { Pool } from 'pg';
import { isActive, organizationIds, type Root } from '../db/cell/active';
import { type Link, LooseKeyStore, type LooseKeys } from '../db/cell/loose-keys';
import { isFenceError } from '../db/cell/standing';
import { context } from './context';
import { type JobIdentity, jobFields, type Logger } from './logger';

/** Work that belongs to no one organization. `job` names it in the log. */
export interface CellWideWork {
  /**
   * Runs `work` for each organization that is active when its turn comes, with that organization current.
   * One that freezes halfway is skipped. Other errors are thrown together, after everyone has had a turn.
   */
  forEachActive(job: JobIdentity, root: Root, work: (id: string) => Promise<unknown>): Promise<void>;
  /**
   * Deletes or nullifies the children of deleted parents, for a bounded number of batches. A record stays
   * pending while any of its children belongs to an organization that is not active.
   */
  cleanLooseKeys(job: JobIdentity, keys: LooseKeys): Promise<void>;
}

const RECORDS_PER_PAGE = 100;
const PAGES_PER_RUN = 10;
const POSTPONE_SECONDS = 60;

export function cellWideWork(pool: Pool, logger: Logger): CellWideWork {
  async function forEachActive(
    job: JobIdentity,
    root: Root,
    work: (id: string) => Promise<unknown>,
  ): Promise<void> {
    const failures: Error[] = [];
    for await (const id of organizationIds(pool, root)) {
      const skip = (): void => logger.warn(jobFields(job, id), 'Skipped an organization that is not active');
      // Asked afresh, since a page may be minutes old by now.
      if (!(await isActive(pool, id))) {
        skip();
        continue;
      }
      try {
        await context.run(id, work, id);
      } catch (cause) {
        if (isFenceError(cause)) skip();
        else failures.push(new Error(`organization ${id}`, { cause }));
      }
    }
    throwTogether(job, failures);
  }

  async function cleanLooseKeys(job: JobIdentity, keys: LooseKeys): Promise<void> {
    const store = await LooseKeyStore.open(pool, keys);
    const failures: Error[] = [];

    /** Cleans a batch of each link. Returns the seconds until the record's next turn, or null if it is done. */
    async function clean(links: Link[], parentKey: string): Promise<number | null> {
      const waits: number[] = [];
      for (const link of links) {
        const changed = await store.cleanBatch(link, parentKey);
        const left = await store.anyChild(link, parentKey);
        if (!left) continue;
        waits.push(changed > 0 ? 0 : POSTPONE_SECONDS);
        if (changed > 0) continue;
        logger.warn({ ...jobFields(job, left.owner), table: link.table }, 'Left a deleted record pending');
      }
      return waits.length > 0 ? Math.min(...waits) : null;
    }

    for (let page = 0; page < PAGES_PER_RUN; page++) {
      const records = await store.dueRecords(RECORDS_PER_PAGE);
      if (records.length === 0) break;
      for (const { id, links, parentKey, owner } of records) {
        const note = (cause: unknown): number => {
          if (isFenceError(cause)) logger.warn(jobFields(job, owner), 'Left a deleted record pending');
          else failures.push(new Error(`deleted record ${id}`, { cause }));
          return POSTPONE_SECONDS;
        };
        // An unfinished record goes to the back, so one that is large, frozen or failing starves no other.
        await store.settle(id, await clean(links, parentKey).catch(note)).catch(note);
      }
    }
    throwTogether(job, failures);
  }

  return { forEachActive, cleanLooseKeys };
}

function throwTogether(job: JobIdentity, failures: Error[]): void {
  const [first] = failures;
  if (!first) return;
  // BullMQ keeps only the message.
  const others = failures.length > 1 ? ` and ${failures.length - 1} more` : '';
  throw new AggregateError(
    failures,
    `${job.name} failed for ${first.message}${others}: ${String(first.cause)}`,
  );
}
