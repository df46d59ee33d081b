-- Removes from a stream what none of its groups needs: the entries before the oldest one that is
-- pending or unread, and the names of consumers that hold nothing. A script runs as one step, so it
-- is safe while consumers work. Returns how many entries and how many names it removed.
--
--   redis-cli --eval tidy.lua STREAM

local stream = KEYS[1]

-- XINFO describes each group or consumer as a list of names and values.
local function records(...)
  local result = {}
  for i, words in ipairs(redis.call('XINFO', ...)) do
    result[i] = {}
    for j = 1, #words, 2 do result[i][words[j]] = words[j + 1] end
  end
  return result
end

-- Lua's numbers cannot hold the 64 bits of each half of an ID, so the halves are padded as text.
local function sortable(id)
  return (id:gsub('%d+', function(half) return ('0'):rep(20 - #half) .. half end))
end

local keep_from
local function keep(id)
  if id and (not keep_from or sortable(id) < sortable(keep_from)) then keep_from = id end
end

local names = 0
for _, group in ipairs(records('GROUPS', stream)) do
  keep(group['last-delivered-id'])
  keep(redis.call('XPENDING', stream, group.name)[2])
  for _, consumer in ipairs(records('CONSUMERS', stream, group.name)) do
    if consumer.pending == 0 then
      redis.call('XGROUP', 'DELCONSUMER', stream, group.name, consumer.name)
      names = names + 1
    end
  end
end

-- With no group, nothing has been read.
return {keep_from and redis.call('XTRIM', stream, 'MINID', keep_from) or 0, names}
