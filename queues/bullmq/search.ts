import type { BullmqConfig } from '../../domain/config';
import { idAt } from '../payload';
import { escapeGlob, type RedisConnection } from '../redis';
import { BATCH } from './read-scripts';

/** Runs the scripts that look for one organization's jobs. */
export class Search {
  constructor(
    readonly redis: RedisConnection,
    readonly config: BullmqConfig,
    readonly organizationId: string,
  ) {}

  run<T>(script: string, input: object): Promise<T> {
    const { prefix, organizationAt } = this.config;
    const path = organizationAt.split('.');
    return this.redis.script<T>(script, { ...input, prefix, path, organizationId: this.organizationId });
  }

  /** Runs a script that ends in EACH_IN_PAGE over all the keys. Large payloads make for small pages. */
  async *pages<Found>(script: string, queues: string[]): AsyncIterable<Found[]> {
    const match = `${escapeGlob(this.config.prefix)}:*`;
    let cursor = '0';
    let count = 20;
    do {
      const input = { queues, match, cursor, count };
      const [found, next, spent] = await this.run<[Found[], string, number]>(script, input);
      yield found;
      cursor = next;
      count = Math.min(Math.ceil((count * BATCH) / (spent + 1)), 2 * count, 4 * BATCH);
    } while (cursor !== '0');
  }

  /** The organization that a job's data names. */
  ownerOf(data = ''): string | undefined {
    return idAt(data, this.config.organizationAt);
  }
}
