import { FILTER, PAGE } from './layout';
import type { Found, Sieve } from './sieve';

const MAX_RESTARTS = 10;
const SKIPS_PER_CALL = 50;

/** A run of jobs that do not matter: digests of the job before it and of its last, and its length. */
type Stretch = [after: string, last: string, length: number];

/**
 * Positions shift, so a page starts after the last job of the page before, wherever that is now. Sidekiq adds
 * only at the ends of a list, so a stretch that still has its two ends and its length is as it was.
 */
const READ = `${FILTER}
local key, start, anchor = input.key, 0, input.anchor
if anchor then
  local position = input.position
  if call('LINDEX', key, position) ~= anchor then
    local near = call('LRANGE', key, position, position + ${PAGE / 5})
    position = nil
    for index, payload in ipairs(near) do
      if payload == anchor then position = input.position + index - 1 break end
    end
    position = position or call('LPOS', key, anchor)
    if not position then return false end
  end
  start = position + 1
end

local known, stretches = {}, {}
for _, stretch in ipairs(input.known) do known[stretch[1]] = stretch end
while anchor do
  local stretch = known[redis.sha1hex(anchor)]
  local last = stretch and call('LINDEX', key, start + stretch[3] - 1)
  if not last or redis.sha1hex(last) ~= stretch[2] then break end
  stretches[#stretches + 1] = stretch
  anchor, start = last, start + stretch[3]
  if #stretches == ${SKIPS_PER_CALL} then return { {}, stretches, false, anchor, start - 1 } end
end

local page = call('LRANGE', key, start, start + ${PAGE - 1})
local found, length = {}, #page
for index, payload in ipairs(page) do
  if mayMatter(payload) then found[#found + 1] = payload end
  if #input.known > 0 and known[redis.sha1hex(payload)] then length = index break end
end
if length == #page and length < ${PAGE} then return { found, stretches } end
local read = anchor and { redis.sha1hex(anchor), redis.sha1hex(page[length]), length } or false
return { found, stretches, read, page[length], start + length - 1 }
`;
type Page = [found: string[], skipped: Stretch[], read?: Stretch | null, anchor?: string, position?: number];

/** A list of jobs, read from the newest to the oldest: the way they travel. */
export class JobList {
  private known: Stretch[] = [];

  constructor(
    private readonly sieve: Sieve,
    private readonly key: string,
    private readonly queue: string,
  ) {}

  /** Oldest first. */
  async read(kind: 'queued' | 'running'): Promise<Found[]> {
    for (let restarts = 0; restarts < MAX_RESTARTS; restarts++) {
      const found = await this.pass(kind);
      if (found) return found.reverse();
    }
    throw new Error(`Sidekiq's queue ${this.queue} changes faster than it can be read`);
  }

  /** Gives up if the job that marks its place is taken. */
  private async pass(kind: 'queued' | 'running'): Promise<Found[] | undefined> {
    const { key, queue, sieve, known } = this;
    const found: Found[] = [];
    const stretches: Stretch[] = [];
    let place: { anchor?: string; position?: number } = {};
    do {
      const page = await sieve.run<Page | null>(READ, { key, known, ...place });
      if (!page) {
        this.known = [...stretches, ...known];
        return undefined;
      }
      const [payloads, skipped, read, anchor, position] = page;
      const jobs = payloads.flatMap((payload) =>
        sieve.judge(kind, payload, { type: 'list', key, queue, payload }),
      );
      found.push(...jobs);
      stretches.push(...skipped);
      if (read && jobs.length === 0) stretches.push(read);
      place = { anchor, position };
    } while (place.anchor !== undefined);
    this.known = stretches;
    return found;
  }
}
