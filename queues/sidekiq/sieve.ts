import type { SidekiqConfig } from '../../domain/config';
import { idAt, valueAt } from '../payload';
import type { RedisConnection } from '../redis';
import type { SeenJob } from '../tally';
import type { Stored } from './layout';

/** Sidekiq 8 writes times in milliseconds, and earlier versions in seconds. No date is near this in both. */
const LEAST_MILLISECONDS = 1e11;

export interface Found extends SeenJob {
  /** Absent if the job is running, or is not the organization's. */
  stored?: Stored;
}

/** The ways to read a dotted path whose last key may contain dots, flattest first. */
function pathsOf(dotted: string): string[][] {
  const steps = dotted.split('.');
  return steps.map((_, index) => [...steps.slice(0, index), steps.slice(index).join('.')]);
}

function ownerAt(json: string, dotted: string, under: string[] = []): string | undefined {
  for (const path of pathsOf(dotted)) {
    const id = idAt(json, [...under, ...path]);
    if (id !== undefined) return id;
  }
  return undefined;
}

export function cronOwner(config: SidekiqConfig, fields: Record<string, string>): string | undefined {
  const { message = '', args = '[]' } = fields;
  return ownerAt(message, config.organizationAt) ?? ownerAt(`{"args":${args}}`, config.cronOrganizationAt);
}

const text = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);

/** Picks out the jobs that matter to one organization's drain. */
export class Sieve {
  constructor(
    readonly redis: RedisConnection,
    readonly config: SidekiqConfig,
    readonly organizationId: string,
  ) {}

  /** Runs a script that begins with FILTER. */
  run<T>(script: string, input: object): Promise<T> {
    const paths = pathsOf(this.config.organizationAt);
    return this.redis.script<T>(script, { ...input, paths, organizationId: this.organizationId });
  }

  /** The job whose payload is `json`, or lies `under` these keys of it; nothing if it does not matter. */
  judge(kind: SeenJob['kind'], json: string, stored?: Stored, under: string[] = []): Found[] {
    const owner = ownerAt(json, this.config.organizationAt, under);
    if (owner === undefined ? kind === 'dead' : owner !== this.organizationId) return [];

    const job = (valueAt(json, under) ?? {}) as Record<string, unknown>;
    const wrapper = text(job.class) ?? '';
    const wrapped = wrapper.endsWith('Wrapper') ? valueAt(json, [...under, 'args', '0', 'job_class']) : '';
    const worker = text(job.wrapped) || text(wrapped) || wrapper;
    const queue = stored?.type === 'list' ? stored.queue : (text(job.queue) ?? '');
    if (owner === undefined && this.config.cellWide.some((name) => name === queue || name === worker)) {
      return [];
    }

    const found: Found = { kind: owner ? kind : 'unattributed', queue, worker, id: text(job.jid) ?? '' };
    const created = job.created_at ?? job.enqueued_at;
    if (typeof created === 'number') {
      found.createdAt = Math.round(created < LEAST_MILLISECONDS ? created * 1000 : created);
    }
    // Redis writes an endless score as "inf", which is not a number here.
    if (stored?.type === 'set')
      found.dueAt = Math.round(Number(stored.score.replace('inf', 'Infinity')) * 1000);
    if (owner && kind !== 'running') found.stored = stored;
    return [found];
  }
}
