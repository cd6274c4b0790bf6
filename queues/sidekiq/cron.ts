import { valueAt } from '../payload';
import { PRELUDE } from './layout';
import { cronOwner, type Found, type Sieve } from './sieve';

const READ = `${PRELUDE}
local page = call('SSCAN', input.set, input.cursor, 'COUNT', 200)
local entries = {}
for index, key in ipairs(page[2]) do
  local flat, fields = call('HGETALL', key), {}
  for at = 1, #flat, 2 do fields[flat[at]] = flat[at + 1] end
  entries[index] = { key, cjson.encode(fields) }
end
return { page[1], entries }
`;

/** The organization's entries in one of sidekiq-cron's sets. Disabled ones count: they are its settings. */
export async function cronEntries(sieve: Sieve, set: string): Promise<Found[]> {
  const found = new Map<string, Found>();
  let cursor = '0';
  do {
    const [next, entries] = await sieve.redis.script<[string, [string, string][]]>(READ, { set, cursor });
    for (const [key, json] of entries) {
      const fields = JSON.parse(json) as Record<string, string>;
      if (cronOwner(sieve.config, fields) !== sieve.organizationId) continue;
      const queue = valueAt(fields.message ?? '', 'queue');
      found.set(key, {
        kind: 'cron',
        queue: typeof queue === 'string' ? queue : 'default',
        worker: fields.klass ?? '',
        id: fields.name ?? key,
        stored: { type: 'cron', key, set, fields },
      });
    }
    cursor = next;
  } while (cursor !== '0');
  return [...found.values()];
}
