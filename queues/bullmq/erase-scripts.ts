import { WRITES } from './layout';
import { EACH_IN_PAGE, FILTER } from './read-scripts';

/** The keys in one page of the hashes of `queues` that may be the organization's, in any state. */
export const FIND = `${FILTER}
local function inspect(queue, id)
  local data = redis.pcall('HGET', keyOf(queue, id), 'data')
  spent = spent + 1
  if type(data) ~= 'string' then return end
  spent = spent + #data / 2048
  if not belongsToAnother(data) then table.insert(candidates, { keyOf(queue, id), data }) end
end
${EACH_IN_PAGE}`;
export type Found = [key: string, data: string];

const DESCRIPTION = `${WRITES}
local function describe(key)
  local data, parent, scheduler, deduplication = unpack(call('HMGET', key, 'data', 'parentKey', 'rjk', 'deid'))
  if not data then return nil end
  local dependents = {}
  local function note(dependent)
    if call('EXISTS', dependent) == 1 then table.insert(dependents, dependent) end
  end
  if parent and call('SISMEMBER', parent .. ':dependencies', key) == 1 then note(parent) end
  local queue, id = split(key)
  if queue and scheduler and nextJobOf(queue, scheduler) == id then note(keyOf(queue, 'repeat:' .. scheduler)) end
  -- A duplicate added with keepLastIfActive becomes a job only when this one finishes.
  if queue and deduplication and call('GET', keyOf(queue, 'de:' .. deduplication)) == id then
    note(keyOf(queue, 'dn:' .. deduplication))
  end
  local hasChildren = call('EXISTS', key .. ':dependencies', key .. ':processed', key .. ':failed', key .. ':unsuccessful')
  return { redis.sha1hex(data .. (parent or '')), data, parent, dependents, hasChildren }
end
`;

/** What decides whether the job at `key` may go. Its dependents cannot run until it has. */
export const DESCRIBE = `${DESCRIPTION}
return describe(input.key)
`;
export type Described = [
  digest: string,
  data: string,
  parent: string | null,
  dependents: string[],
  hasChildren: number,
];

/**
 * Removes the job at `key` unless it is running, no longer has `digest`, or has gained a dependent. Its parent
 * goes on waiting for it, so nothing is released. One job a call, since searching a long list is slow.
 */
export const ERASE = `${DESCRIPTION}
local job = describe(input.key)
if not job then return 'gone' end
local queue, id = split(input.key)
if not queue or job[1] ~= input.digest or #job[4] > input.dependents then return 'stays' end
local state = call('ZSCORE', keyOf(queue, 'completed'), id) and 'completed' or stateOf(queue, id, -1)
if state == 'active' then return 'stays' end
if not input.dryRun then discard(queue, id, state or 'wait') end
return 'erased'
`;
export type Outcome = 'erased' | 'gone' | 'stays';
