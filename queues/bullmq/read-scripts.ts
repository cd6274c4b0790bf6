import { LAYOUT, type State } from './layout';

/** How many small jobs one script looks at: a few milliseconds of Redis's time. */
export const BATCH = 500;

/** A job that the scripts could not rule out as another organization's. */
export type Candidate = [
  queue: string,
  id: string,
  state: State,
  score: string,
  name: string,
  data: string,
  timestamp: string | null,
  attemptsMade: string | null,
  parentKey: string | null,
];

/** Takes `organizationId`, and the `path` to it in a job's data. */
export const FILTER = `${LAYOUT}
local BATCH = ${BATCH}
local candidates = {}
local spent = 0

-- Keeps neighbours' payloads in Redis. Lua rounds large numbers, so the last word is the caller's.
local function belongsToAnother(data)
  local parsed, value = pcall(cjson.decode, data)
  if not parsed then return false end
  for _, step in ipairs(input.path) do
    if type(value) ~= 'table' then return false end
    value = value[step]
  end
  if type(value) == 'number' then return value ~= tonumber(input.organizationId) end
  return type(value) == 'string' and value ~= '' and value ~= input.organizationId
end
`;

const INSPECT = `${FILTER}
-- Adds the job to the candidates if it may matter. Returns the name of its scheduler, if it has one.
local function inspect(queue, id)
  spent = spent + 1
  local name, data, timestamp, attemptsMade, parent, scheduler, result = unpack(
    redis.pcall('HMGET', keyOf(queue, id), 'name', 'data', 'timestamp', 'atm', 'parentKey', 'rjk', 'returnvalue'))
  if not (name or data) then return nil end
  data = data or '{}'
  spent = spent + (#data + #(result or '')) / 2048
  if belongsToAnother(data) then return scheduler end
  local state, score = stateOf(queue, id, BATCH)
  local countedAsScheduler = state == 'delayed' and scheduler and nextJobOf(queue, scheduler) == id
    and data == (call('HGET', keyOf(queue, 'repeat:' .. scheduler), 'data') or '{}')
  if state and not countedAsScheduler then
    table.insert(candidates, { queue, id, state, score, name or '', data, timestamp, attemptsMade, parent })
  end
  return scheduler
end
`;

/** Looks at the first of `jobs`, as many as fit in a batch. */
export const RECHECK = `${INSPECT}
local checked = 0
while checked < #input.jobs and spent < BATCH do
  checked = checked + 1
  inspect(unpack(input.jobs[checked]))
end
return { candidates, checked }
`;
export type Rechecked = [candidates: Candidate[], checked: number];

/** Ends a script that calls its `inspect` on one page of the keys of `queues`. */
export const EACH_IN_PAGE = `
local wanted = {}
for _, queue in ipairs(input.queues) do wanted[queue] = true end
local page = call('SCAN', input.cursor, 'MATCH', input.match, 'COUNT', input.count)
for _, key in ipairs(page[2]) do
  local queue, id = split(key)
  if queue and wanted[queue] then inspect(queue, id) end
end
return { candidates, page[1], math.ceil(spent) }
`;

/** A job keeps its key in every state, so none slips past a scan. */
export const SCAN = INSPECT + EACH_IN_PAGE;

/**
 * Looks at the jobs that each queue's events name after its entry in `positions`. Where that event is gone,
 * it looks at the whole of a small queue and reports a large one as needing a scan.
 */
export const FOLLOW = `${INSPECT}
local positions, touched, unscanned = {}, {}, {}
local visited = {}

local function visit(queue, id)
  local key = keyOf(queue, id)
  if visited[key] then return end
  visited[key] = true
  table.insert(touched, { queue, id })
  local scheduler = inspect(queue, id)
  -- Schedulers have no events of their own, but each change to one adds a job.
  if scheduler then visit(queue, 'repeat:' .. scheduler) end
end

local function restart(queue)
  local ids = {}
  local function collect(command, name, idPrefix)
    if #ids > BATCH then return end
    for _, id in ipairs(call(command, keyOf(queue, name), 0, BATCH)) do table.insert(ids, idPrefix .. id) end
  end
  for _, list in ipairs({ 'wait', 'paused', 'active' }) do collect('LRANGE', list, '') end
  for _, set in ipairs(SORTED_SETS) do collect('ZRANGE', set, '') end
  collect('ZRANGE', 'repeat', 'repeat:')
  if #ids > BATCH then
    table.insert(unscanned, queue)
    spent = spent + BATCH / 10
  else
    for _, id in ipairs(ids) do visit(queue, id) end
  end
  local last = call('XREVRANGE', keyOf(queue, 'events'), '+', '-', 'COUNT', 1)[1]
  if last then return last[1] end
  -- An emptied stream has no event by which to tell whether it is trimmed again, so it gets one.
  return #ids > 0 and call('XADD', keyOf(queue, 'events'), '*', 'event', 'cellwright') or ''
end

local function advance(queue, position)
  while spent < BATCH do
    local events = position == '' and {} or call('XRANGE', keyOf(queue, 'events'), position, '+', 'COUNT', 100)
    if not events[1] or events[1][1] ~= position then return restart(queue) end
    for index = 2, #events do
      local fields = events[index][2]
      for field = 1, #fields, 2 do
        if fields[field] == 'jobId' then visit(queue, fields[field + 1]) end
      end
      position = events[index][1]
      spent = spent + 0.25
      if spent >= BATCH then break end
    end
    if #events < 100 then break end
  end
  return position
end

for _, entry in ipairs(input.positions) do
  local position = advance(entry[1], entry[2])
  if position ~= entry[2] then table.insert(positions, { entry[1], position }) end
end
return { candidates, touched, positions, unscanned, spent < BATCH and 1 or 0 }
`;
export type Followed = [
  candidates: Candidate[],
  touched: [queue: string, id: string][],
  positions: [queue: string, position: string][],
  unscanned: string[],
  caughtUp: 0 | 1,
];
