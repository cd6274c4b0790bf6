import { MARKER_SECONDS } from '../store';
import { type State, WRITES } from './layout';

/** A job or a scheduler, with everything kept beside it. Jobs refer to each other by their whole keys. */
export interface Member {
  queue: string;
  id: string;
  state: State;
  score: string;
  fields: Record<string, string>;
  logs: string[];
  /** Children that have not finished. */
  dependencies: string[];
  /** Finished children's results, reasons for failing, and times of failing. */
  processed: Record<string, string>;
  failed: Record<string, string>;
  unsuccessful: Record<string, string>;
  /** How much longer it holds its deduplication id, if it does; -1 for as long as it lives. */
  deduplicatesMs?: number;
  /** A duplicate that came while it ran, with keepLastIfActive. It becomes a job when this one finishes. */
  duplicate?: Record<string, string>;
}

const MARKERS = `${WRITES}
-- No queue has an empty name, so these keys are never BullMQ's.
local function markerKey(action, key)
  return keyOf('', 'cellwright:' .. action .. ':' .. key)
end

local function mark(action, outcome)
  call('SET', markerKey(action, input.key), outcome, 'EX', ${MARKER_SECONDS})
end
`;

/** A bundle is what moves as one: a job, a flow, or a scheduler with its next job. */
const BUNDLE = `${MARKERS}
local function rootOf(queue, id)
  local seen = {}
  while not seen[keyOf(queue, id)] do
    local key = keyOf(queue, id)
    seen[key] = true
    local parent, scheduler = unpack(call('HMGET', key, 'parentKey', 'rjk'))
    if scheduler and nextJobOf(queue, scheduler) == id then return queue, 'repeat:' .. scheduler end
    if not parent or call('SISMEMBER', parent .. ':dependencies', key) == 0 then return queue, id end
    queue, id = split(parent)
    if not queue then return nil end
  end
end

-- The members, root first, and a digest of all that they hold; nothing if the bundle cannot move now.
local function bundleOf(jobQueue, jobId)
  local rootQueue, rootId = rootOf(jobQueue, jobId)
  if not rootQueue then return nil end
  local members, digest = {}, ''
  local function absorb(values)
    digest = redis.sha1hex(digest .. cjson.encode(values))
    return values
  end
  local function absorbPairs(flat)
    local map, names, sorted = {}, {}, {}
    for index = 1, #flat, 2 do
      map[flat[index]] = flat[index + 1]
      table.insert(names, flat[index])
    end
    table.sort(names)
    for _, name in ipairs(names) do table.insert(sorted, { name, map[name] }) end
    absorb(sorted)
    return map
  end

  local pending, seen = { keyOf(rootQueue, rootId) }, {}
  for _, key in ipairs(pending) do
    local queue, id = split(key)
    if not queue or seen[key] then return nil end
    seen[key] = true
    local state, score = stateOf(queue, id, math.huge)
    if state == 'active' or (not state and #members == 0) then return nil end
    if state and call('EXISTS', key) == 1 then
      absorb({ key, state, score })
      local children = call('SMEMBERS', key .. ':dependencies')
      table.sort(children)
      local member = { queue = queue, id = id, state = state, score = score }
      member.fields = absorbPairs(call('HGETALL', key))
      member.logs = absorb(call('LRANGE', key .. ':logs', 0, -1))
      member.dependencies = absorb(children)
      member.processed = absorbPairs(call('HGETALL', key .. ':processed'))
      member.failed = absorbPairs(call('HGETALL', key .. ':failed'))
      member.unsuccessful = absorbPairs(call('ZRANGE', key .. ':unsuccessful', 0, -1, 'WITHSCORES'))
      local deduplication = member.fields.deid and keyOf(queue, 'de:' .. member.fields.deid)
      if deduplication and call('GET', deduplication) == id then
        member.deduplicatesMs = call('PTTL', deduplication)
        member.duplicate = absorbPairs(call('HGETALL', keyOf(queue, 'dn:' .. member.fields.deid)))
        -- That duplicate belongs to a flow of its own.
        if member.duplicate.pk then return nil end
      end
      table.insert(members, member)
      for _, child in ipairs(children) do table.insert(pending, child) end
      if state == 'repeat' then table.insert(pending, keyOf(queue, nextJobOf(queue, schedulerName(id)))) end
    end
  end
  if #members > 0 then return members, digest end
end
`;

/** Describes the bundle of the job `id` in `queue`. Its key is unique to `cell` and to what it holds. */
export const EXPORT = `${BUNDLE}
local members, digest = bundleOf(input.queue, input.id)
if not members then return nil end
local key = redis.sha1hex(input.cell .. ':' .. digest)
-- A job may change and change back. A refusal stands, so it then needs another key.
while call('GET', markerKey('remove', key)) == '0' do key = redis.sha1hex(key) end
local encoded = {}
for _, member in ipairs(members) do
  -- Apart, because cjson would write an empty list as an object.
  local logs, dependencies = member.logs, member.dependencies
  member.logs, member.dependencies = nil, nil
  table.insert(encoded, { cjson.encode(member), logs, dependencies })
end
return { key, digest, encoded }
`;
export type Exported = [
  key: string,
  digest: string,
  members: [json: string, logs: string[], dependencies: string[]][],
];

/** Removes the bundle of `id` in `queue` if it still has `digest`. Every call for `key` gets one answer. */
export const REMOVE = `${BUNDLE}
local earlier = call('GET', markerKey('remove', input.key))
if earlier then return tonumber(earlier) end
local members, digest = bundleOf(input.queue, input.id)
if digest ~= input.digest then
  mark('remove', 0)
  return 0
end
-- First, since a full Redis refuses only a script's first write.
mark('remove', 1)
for _, member in ipairs(members) do
  discard(member.queue, member.id, member.state)
  if member.duplicate then call('UNLINK', keyOf(member.queue, 'dn:' .. member.fields.deid)) end
end
return 1
`;

/** Adds `members`, once for `key`. If some of their ids are in use it adds nothing, and lists those. */
export const ENQUEUE = `${MARKERS}
if call('EXISTS', markerKey('enqueue', input.key)) == 1 then return {} end
local taken = {}
for index, member in ipairs(input.members) do
  local key = keyOf(member.queue, member.id)
  if call('EXISTS', key) == 1 then table.insert(taken, { index - 1, call('HGET', key, 'data') }) end
end
if #taken > 0 then return taken end
mark('enqueue', 1)

local function store(key, member)
  for name, value in pairs(member.fields) do call('HSET', key, name, value) end
  for _, line in ipairs(member.logs) do call('RPUSH', key .. ':logs', line) end
  for _, child in ipairs(member.dependencies) do call('SADD', key .. ':dependencies', child) end
  for child, result in pairs(member.processed) do call('HSET', key .. ':processed', child, result) end
  for child, reason in pairs(member.failed) do call('HSET', key .. ':failed', child, reason) end
  for child, time in pairs(member.unsuccessful) do call('ZADD', key .. ':unsuccessful', time, child) end
  local deduplication = member.deduplicatesMs and keyOf(member.queue, 'de:' .. member.fields.deid)
  if not (deduplication and call('SET', deduplication, member.id, 'NX')) then return end
  if member.deduplicatesMs >= 0 then call('PEXPIRE', deduplication, member.deduplicatesMs) end
  for name, value in pairs(member.duplicate or {}) do
    -- BullMQ would write it over whichever job has that id here. Without one, it takes the queue's next.
    if name ~= 'jid' then call('HSET', keyOf(member.queue, 'dn:' .. member.fields.deid), name, value) end
  end
end

-- Workers sleep on the marker set: member 0 says that a job is ready, member 1 when the next one is due.
local function place(queue, id, member)
  local paused, version = unpack(call('HMGET', keyOf(queue, 'meta'), 'paused', 'version'))
  if member.state == 'wait' or member.state == 'prioritized' then
    if member.state == 'prioritized' then
      local sequence = call('INCR', keyOf(queue, 'pc')) % 2 ^ 32
      call('ZADD', keyOf(queue, 'prioritized'), member.fields.priority * 2 ^ 32 + sequence, id)
    else
      -- BullMQ 5 keeps a paused queue's jobs in another list, which replaces the usual one on resuming.
      local apart = paused and (version or ''):match(':5%.')
      call('LPUSH', keyOf(queue, apart and 'paused' or 'wait'), id)
    end
    if not paused then call('ZADD', keyOf(queue, 'marker'), 0, '0') end
    return emit(queue, 'waiting', 'jobId', id)
  end
  call('ZADD', keyOf(queue, member.state), member.score, id)
  if member.state == 'delayed' then
    local first = call('ZRANGE', keyOf(queue, 'delayed'), 0, 0, 'WITHSCORES')[2]
    call('ZADD', keyOf(queue, 'marker'), math.floor(first / 0x1000), '1')
    emit(queue, 'delayed', 'jobId', id, 'delay', math.floor(member.score / 0x1000))
  elseif member.state == 'waiting-children' then
    emit(queue, 'waiting-children', 'jobId', id)
  end
end

for _, member in ipairs(input.members) do
  local queue, id = member.queue, member.id
  call('HSETNX', keyOf(queue, 'meta'), 'opts.maxLenEvents', 10000)
  store(keyOf(queue, id), member)
  emit(queue, 'added', 'jobId', id, 'name', member.fields.name or '')
  if member.state == 'repeat' then
    call('ZADD', keyOf(queue, 'repeat'), member.score, schedulerName(id))
  else
    place(queue, id, member)
  end
end
return {}
`;
export type Taken = [member: number, data: string | null][];
