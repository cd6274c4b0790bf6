import type { Blocker } from '../../domain/blockers';
import { valueAt } from '../payload';
import type { RedisConnection } from '../redis';
import { MIDDLEWARE, PRELUDE } from './layout';
import type { Found, Sieve } from './sieve';

const PROCESSES_PER_CALL = 50;

export interface Process {
  identity: string;
  beat: string;
  /** It runs the middleware, so its jobs show as they start. */
  announced: boolean;
  /** Each is JSON with the job under `payload`. */
  work: string[];
}

/** A crashed process stays in the set, and is known by its expired keys. */
const READ = `${PRELUDE}
local live = {}
for _, identity in ipairs(input.identities) do
  local marks = '${MIDDLEWARE.process}' .. identity
  local announced, beat = call('HEXISTS', marks, 'announced'), call('HGET', identity, 'beat')
  if beat or call('EXISTS', marks) == 1 then
    local work = {}
    -- What a heartbeat wrote may be long finished. Sidekiq renamed that hash in 6.4.2.
    for _, key in ipairs(announced == 1 and { marks } or { marks, identity .. ':work', identity .. ':workers' }) do
      for _, entry in ipairs(call('HVALS', key)) do
        if entry ~= '' then work[#work + 1] = entry end
      end
    end
    live[#live + 1] = { identity, beat or '', announced, work }
  end
end
return live
`;

export async function liveProcesses(redis: RedisConnection): Promise<Process[]> {
  const all = await redis.use((client) => client.smembers('processes'));
  const live: Process[] = [];
  while (all.length > 0) {
    const identities = all.splice(0, PROCESSES_PER_CALL);
    const rows = await redis.script<[string, string, number, string[]][]>(READ, { identities });
    for (const [identity, beat, announced, work] of rows) {
      live.push({ identity, beat, announced: announced === 1, work });
    }
  }
  return live;
}

export function runningJobs(sieve: Sieve, processes: Process[]): Found[] {
  return processes
    .flatMap(({ work }) => work)
    .flatMap((entry) => {
      // Early releases of Sidekiq 6 nest the job. Later ones quote it.
      const payload = valueAt(entry, 'payload');
      return typeof payload === 'string'
        ? sieve.judge('running', payload)
        : sieve.judge('running', entry, undefined, ['payload']);
    });
}

/**
 * Lists the processes that have yet to beat twice. Once is not enough: a process notes its jobs before it
 * writes its beat, so the first may report a time before the job started.
 */
export function awaitHeartbeats(redis: RedisConnection): () => Promise<Blocker[]> {
  let beats: Map<string, Set<string>> | undefined;
  return async () => {
    const plain = (await liveProcesses(redis)).filter(({ announced }) => !announced);
    const seen = (beats ??= new Map(plain.map(({ identity }) => [identity, new Set<string>()])));
    return plain
      .filter(({ identity, beat }) => (seen.get(identity)?.add(beat).size ?? Infinity) < 3)
      .map(({ identity }) => ({
        kind: 'heartbeat',
        id: identity,
        detail: 'This Sidekiq process shows its running jobs only at heartbeats.',
      }));
  };
}
