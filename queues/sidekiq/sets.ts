import { FILTER, MIDDLEWARE, PAGE, PRELUDE, type SetName } from './layout';
import type { Found, Sieve } from './sieve';

const KINDS = { schedule: 'scheduled', retry: 'retrying', dead: 'dead' } as const;
/** Sidekiq's poller goes by its own clock, which may be this far ahead of Redis's. */
const SKEW_SECONDS = 10;
const SLICES_PER_CHECK = 500;

/** A range of scores, and what was in it. Bounds are Redis's own text, so nothing is rounded. */
interface Slice {
  min: string;
  max: string;
  size: number;
  found: Found[];
}

/** Ranks shift as jobs come and go, so a page starts from a score or, among equal scores, from a member. */
const READ = `${FILTER}
local key = input.key
local stop = call('ZCOUNT', key, '-inf', input.max)
local start = stop - call('ZCOUNT', key, input.min, input.max)
local resumed = input.after and call('ZSCORE', key, input.after[1]) == input.after[2]
if resumed then start = call('ZRANK', key, input.after[1]) + 1 end

local closed, last = true, false
if stop - start > ${2 * PAGE} then
  last = call('ZRANGE', key, start + ${PAGE - 1}, start + ${PAGE - 1}, 'WITHSCORES')
  stop = call('ZCOUNT', key, '-inf', last[2])
  if stop - start > ${2 * PAGE} then closed, stop = false, start + ${PAGE} end
end

local found = {}
for _, payload in ipairs(stop > start and call('ZRANGE', key, start, stop - 1) or {}) do
  if mayMatter(payload) then found[#found + 1] = { payload, call('ZSCORE', key, payload) } end
end
return { found, stop - start, resumed and 1 or 0, closed and 1 or 0, last }
`;
type Page = [found: [string, string][], size: number, resumed: 0 | 1, closed: 0 | 1, [string, string] | null];

/** Each slice's size now, or -1 where an equal size would prove nothing. */
const SIZES = `${PRELUDE}
local soon = call('TIME')[1] + ${SKEW_SECONDS}
local sizes = {}
for index, slice in ipairs(input.slices) do
  local min, max = slice[1], slice[2]
  local polled = input.key ~= 'dead' and (min == '-inf' or tonumber(min:sub(2)) < soon)
  local indexed = input.key == 'schedule' and call('ZCOUNT', input.due, min, max) > 0
  sizes[index] = (polled or indexed) and -1 or call('ZCOUNT', input.key, min, max)
end
return sizes
`;

/** One of Sidekiq's sorted sets, remembered in slices so that a later reading can skip most of it. */
export class SortedSet {
  private slices: Slice[] = [];

  constructor(
    private readonly sieve: Sieve,
    private readonly key: SetName,
  ) {}

  async readAll(): Promise<Found[]> {
    return this.keep(await this.scan('-inf', '+inf'));
  }

  /**
   * Reads the slices that changed size, are falling due, held a job that matters, or hold a due time that the
   * middleware noted. Left is an addition that the middleware did not see, masked by a deletion in its slice.
   */
  async readChanged(): Promise<Found[]> {
    if (this.slices.length === 0) return this.readAll();
    const slices: Slice[] = [];
    for (let start = 0; start < this.slices.length; start += SLICES_PER_CHECK) {
      const batch = this.slices.slice(start, start + SLICES_PER_CHECK);
      const sizes = await this.sieve.redis.script<number[]>(SIZES, {
        key: this.key,
        due: MIDDLEWARE.due + this.sieve.organizationId,
        slices: batch.map(({ min, max }) => [min, max]),
      });
      for (const [index, slice] of batch.entries()) {
        const same = sizes[index] === slice.size && (this.key === 'dead' || slice.found.length === 0);
        slices.push(...(same ? [slice] : await this.scan(slice.min, slice.max)));
      }
    }
    return this.keep(slices);
  }

  /** An emptied slice joins the next, so a long watch does not collect them. */
  private keep(slices: Slice[]): Found[] {
    this.slices = [];
    for (const slice of slices) {
      const min = this.slices.at(-1)?.size === 0 ? this.slices.pop()!.min : slice.min;
      this.slices.push({ ...slice, min });
    }
    return slices.flatMap(({ found }) => found);
  }

  private async scan(min: string, max: string): Promise<Slice[]> {
    const { key, sieve } = this;
    const slices: Slice[] = [];
    let slice: Slice = { min, max, size: 0, found: [] };
    let after: [string, string] | undefined;
    for (;;) {
      const input = { key, min: slice.min, max, after };
      const [members, size, resumed, closed, last] = await sieve.run<Page>(READ, input);
      if (!resumed) slice = { ...slice, size: 0, found: [] };
      slice.size += size;
      for (const [payload, score] of members) {
        slice.found.push(...sieve.judge(KINDS[key], payload, { type: 'set', key, score, payload }));
      }
      if (!last) return [...slices, slice];
      after = closed ? undefined : last;
      if (closed) {
        slices.push({ ...slice, max: last[1] });
        slice = { ...slice, min: `(${last[1]}` };
      }
    }
  }
}
