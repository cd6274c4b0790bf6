/** Where a job is. A scheduler counts as a job with the id `repeat:NAME`, since that is its hash's key. */
export type State = 'wait' | 'active' | 'delayed' | 'prioritized' | 'waiting-children' | 'failed' | 'repeat';

export const SCHEDULER = 'repeat:';

/** What every script knows of BullMQ's keys. Each takes `prefix` in its input. */
export const LAYOUT = `
local call = redis.call
local input = cjson.decode(ARGV[1])
local SORTED_SETS = { 'delayed', 'prioritized', 'waiting-children', 'failed' }

local function keyOf(queue, name)
  return input.prefix .. ':' .. queue .. ':' .. name
end

-- The queue and id in a job's key; nothing if it is under another prefix.
local function split(key)
  if key:sub(1, #input.prefix + 1) ~= input.prefix .. ':' then return nil end
  return key:match('^([^:]+):(.+)$', #input.prefix + 2)
end

local function schedulerName(id)
  return id:match('^repeat:(.+)$')
end

-- The id of the job that a scheduler has lined up.
local function nextJobOf(queue, scheduler)
  local due = call('ZSCORE', keyOf(queue, 'repeat'), scheduler)
  return due and 'repeat:' .. scheduler .. ':' .. due
end

-- A job's state and its score there; nothing if it is completed or in no list. Searching a list takes as long
-- as the list is, so a job that can be nowhere else is taken to be in one longer than searchLimit.
local function stateOf(queue, id, searchLimit)
  local scheduler = schedulerName(id)
  local due = scheduler and call('ZSCORE', keyOf(queue, 'repeat'), scheduler)
  if due then return 'repeat', due end
  for _, state in ipairs(SORTED_SETS) do
    local score = call('ZSCORE', keyOf(queue, state), id)
    if score then return state, score end
  end
  if call('LPOS', keyOf(queue, 'active'), id) then return 'active', '' end
  local times = call('HMGET', keyOf(queue, id), 'timestamp', 'finishedOn')
  if not times[1] or times[2] then return nil end
  for _, list in ipairs({ keyOf(queue, 'wait'), keyOf(queue, 'paused') }) do
    if call('LLEN', list) > searchLimit or call('LPOS', list, id) then return 'wait', '' end
  end
end
`;

/** What the scripts that change a queue share. */
export const WRITES = `${LAYOUT}
local function emit(queue, ...)
  local limit = call('HGET', keyOf(queue, 'meta'), 'opts.maxLenEvents') or 10000
  call('XADD', keyOf(queue, 'events'), 'MAXLEN', '~', limit, '*', 'event', ...)
end

-- Deletes a job or a scheduler with the keys kept beside it, and leaves its relatives as they are.
local function discard(queue, id, state)
  if state == 'wait' then
    if call('LREM', keyOf(queue, 'wait'), 1, id) == 0 then call('LREM', keyOf(queue, 'paused'), 1, id) end
  else
    call('ZREM', keyOf(queue, state), state == 'repeat' and schedulerName(id) or id)
  end
  local deduplication = call('HGET', keyOf(queue, id), 'deid')
  if deduplication and call('GET', keyOf(queue, 'de:' .. deduplication)) == id then
    call('DEL', keyOf(queue, 'de:' .. deduplication))
  end
  for _, suffix in ipairs({ '', ':logs', ':dependencies', ':processed', ':failed', ':unsuccessful' }) do
    call('UNLINK', keyOf(queue, id .. suffix))
  end
  if state ~= 'repeat' then emit(queue, 'removed', 'jobId', id, 'prev', state) end
end
`;
