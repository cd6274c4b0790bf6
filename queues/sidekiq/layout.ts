/** Keys that the Ruby middleware writes, each followed by a process's identity or an organization's id. */
export const MIDDLEWARE = {
  /** A hash of the jobs running now. It has the field `announced` if it has been kept from the start. */
  process: 'cellwright:process:',
  /** A sorted set of job ids by due time, written before the jobs are. */
  due: 'cellwright:due:',
  /** Changes after each failure, once the job is in `retry`. */
  failed: 'cellwright:failed:',
};

export type SetName = 'schedule' | 'retry' | 'dead';

/** A job or a cron entry as Redis holds it. */
export type Stored =
  | { type: 'list'; key: string; queue: string; payload: string }
  | { type: 'set'; key: SetName; score: string; payload: string }
  | { type: 'cron'; key: string; set: string; fields: Record<string, string> };

/** Entries that one script looks at: about two milliseconds of Redis's time. */
export const PAGE = 500;

export const PRELUDE = `
local input = cjson.decode(ARGV[1])
local call = redis.call
`;

/** Keeps other tenants' payloads in Redis. Lua rounds large ids, so whatever may be ours is let through. */
export const FILTER = `${PRELUDE}
local ourNumber = tonumber(input.organizationId)

local function mayMatter(payload)
  local parsed, job = pcall(cjson.decode, payload)
  if not parsed then return true end
  for _, path in ipairs(input.paths) do
    local value = job
    for _, step in ipairs(path) do
      if type(value) ~= 'table' then value = nil break end
      value = value[step] or value[(tonumber(step) or -1) + 1]
    end
    if type(value) == 'number' then return value == ourNumber end
    if type(value) == 'string' and value ~= '' then return value == input.organizationId end
  end
  return true
end
`;
