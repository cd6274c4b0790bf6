import { performance } from 'node:perf_hooks';
import { LRUCache } from 'lru-cache';
import type { Pool } from 'pg';
import { readStandings } from '../db/cell/standing';
import { GUARD_LEASE_MS, type Standing } from '../domain/fence';
import { organizationIdSchema } from '../domain/organization';
import { UNADOPTED } from '../domain/refusal';
import type { Logger } from './logger';

/** Stands for no organization. It has no fence, so only instance maintenance bears on it. */
export const NOBODY = '';

const MAX_ORGANIZATIONS = 10_000;

/** Long enough to queue for a connection in a busy pool, short enough to answer before a client gives up. */
const TIMEOUT_MS = 2000;

/**
 * The standings of one cell's organizations. All entries belong to one fence version, so any read that finds
 * that version again renews them all. One read runs at a time, and takes one of the application's connections.
 */
export class StandingCache {
  private readonly entries = new LRUCache<string, Standing>({ max: MAX_ORGANIZATIONS });
  private readonly wanted = new Set<string>();
  private version: string | undefined;
  /** When the last successful read was sent. Its snapshot is no older than that. */
  private confirmedAt = -Infinity;
  private reading: Promise<boolean> | undefined;
  private failing = false;

  constructor(
    private readonly pool: Pool,
    private readonly logger: Logger,
  ) {}

  /** Answers without waiting, if it can. Renews the lease at half time, so a busy process never sees it end. */
  peek(id: string): Standing | undefined {
    const age = performance.now() - this.confirmedAt;
    if (age >= GUARD_LEASE_MS) return undefined;
    const standing = this.entries.get(id);
    if (standing && age >= GUARD_LEASE_MS / 2 && !this.reading) void this.refresh(id);
    return standing;
  }

  /**
   * The standing at most `maxAgeMs` before this call, or null if the cell does not answer. Age counts up to
   * the call and not to its return, or a cell slower than the lease could never admit a write.
   */
  async get(id: string, maxAgeMs = GUARD_LEASE_MS): Promise<Standing | null> {
    // Such an id cannot be adopted, and a NUL in it would fail the read it shares with other organizations.
    if (id !== NOBODY && !organizationIdSchema.safeParse(id).success) return this.get(NOBODY, maxAgeMs);

    const oldest = performance.now() - maxAgeMs;
    // A read already under way may be too old or lack this id. The one after it is neither.
    while (await this.refresh(id)) {
      const standing = this.entries.get(id);
      if (standing && this.confirmedAt > oldest) return standing;
    }
    return null;
  }

  private refresh(id: string): Promise<boolean> {
    this.wanted.add(id);
    this.reading ??= this.read().finally(() => {
      this.reading = undefined;
    });
    return this.reading;
  }

  private async read(): Promise<boolean> {
    const ids = [...this.wanted];
    this.wanted.clear();
    const sentAt = performance.now();
    try {
      const { version, maintenance, byOrganization } = await withinTimeout(
        readStandings(this.pool, ids, TIMEOUT_MS),
      );
      if (version !== this.version) this.entries.clear();
      for (const id of ids) {
        const standing = byOrganization.get(id) ?? UNADOPTED;
        this.entries.set(id, maintenance ? { ...standing, maintenance } : standing);
      }
      this.version = version;
      this.confirmedAt = sentAt;
      this.failing = false;
    } catch (err) {
      if (!this.failing)
        this.logger.warn({ err }, "Cannot read the cell's fences; refusing writes meanwhile");
      this.failing = true;
    }
    return !this.failing;
  }
}

/** The query's own timeout does not cover the wait for a connection. */
function withinTimeout<T>(work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`No answer in ${TIMEOUT_MS} ms.`)), TIMEOUT_MS);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
