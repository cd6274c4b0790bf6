import { MARKER_SECONDS } from '../store';
import { MIDDLEWARE, PRELUDE } from './layout';

/**
 * A payload is carried unchanged, so a job that comes back looks as it did. This counts its journeys, even
 * refused ones, by its digest, to give each a key of its own.
 */
export const JOURNEYS = 'cellwright:journeys:';

const WRITES = `${PRELUDE}
local stored, due = input.stored, '${MIDDLEWARE.due}' .. input.organizationId

local function take()
  if stored.type == 'list' then return call('LREM', stored.key, -1, stored.payload) == 1 end
  if stored.type == 'set' then
    if call('ZSCORE', stored.key, stored.payload) ~= stored.score then return false end
    call('ZREM', stored.key, stored.payload)
    call('ZREM', due, input.id)
    return true
  end
  for field, value in pairs(stored.fields) do
    if call('HGET', stored.key, field) ~= value then return false end
  end
  call('SREM', stored.set, stored.key)
  call('UNLINK', stored.key, stored.key .. ':enqueued', stored.key .. ':jid_history')
  return true
end

local function mark(marker, outcome)
  local journeys = '${JOURNEYS}' .. input.digest
  call('SET', journeys, math.max(call('GET', journeys) or 0, input.journey + 1), 'EX', ${MARKER_SECONDS})
  call('SET', marker, outcome, 'EX', ${MARKER_SECONDS})
end
`;

export const ERASE = `${WRITES}
return take() and 1 or 0
`;

/** Every call for `key` gets one answer. A late one must not take a job that its caller has since forgotten. */
export const REMOVE = `${WRITES}
local marker = 'cellwright:removed:' .. input.key
local earlier = call('GET', marker)
if earlier then return tonumber(earlier) end
local outcome = take() and 1 or 0
mark(marker, outcome)
return outcome
`;

/** Returns the fields of a cron entry that is in the way, unless told to yield to it. */
export const ENQUEUE = `${WRITES}
local marker = 'cellwright:added:' .. input.key
if call('EXISTS', marker) == 1 then return false end
if stored.type == 'list' then
  call('SADD', 'queues', stored.queue)
  call('LPUSH', 'queue:' .. stored.queue, stored.payload)
elseif stored.type == 'set' then
  if stored.key == 'schedule' then
    call('ZADD', due, stored.score, input.id)
  else
    call('SET', '${MIDDLEWARE.failed}' .. input.organizationId, input.key, 'EX', ${MARKER_SECONDS})
  end
  call('ZADD', stored.key, stored.score, stored.payload)
elseif call('EXISTS', stored.key) == 0 then
  call('SADD', stored.set, stored.key)
  for field, value in pairs(stored.fields) do call('HSET', stored.key, field, value) end
elseif not input.yield then
  return call('HMGET', stored.key, 'message', 'args')
end
mark(marker, 1)
return false
`;
