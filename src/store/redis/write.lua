-- Applies a group of one route's writes, each wholly or not at all. script.rs makes the arguments,
-- defines the constants in capitals, and keys.rs describes the keys.
--
-- Redis cannot undo a script, so nothing here may fail after the first write: no list grows past
-- what unpack() takes, and numbers that may pass 2^53 stay packed in strings.
--
-- First each write in turn is checked, and takes the steps whose order matters. Parts and index
-- entries follow for all writes together, since one command with many arguments is far cheaper than
-- many. So no batch may come twice.
--
-- KEYS: the totals, and a key that never exists.
-- ARGV: the start of the route's keys; the heads of all writes, packed; for each write a record's
-- hashes, its checks and its steps, as three arguments each; and then the columns.
-- Returns for each write its batch number, 0 for a commit, or a refusal.

local call, sub, find, unpack, decode = redis.call, string.sub, string.find, unpack, struct.unpack
local base = ARGV[1]
local watches, hits, notes = base .. 'watches', base .. 'index:hit', base .. 'notes'
local LIST_MAX, FEW_WATCHES = 2000, 64

-- Redis lets a script that has begun to write go on past maxmemory, and it always allows a DEL.
-- While the route's slot is moving in a Cluster, the missing key keeps the script from starting.
call('DEL', KEYS[2])

local stored = call('GET', KEYS[1]) or ''
local totals = { struct.unpack(COUNTERS, stored .. string.rep('\0', 8 * COUNTERS_LEN - #stored)) }

---@param list string[]
---@param command string
---@param key string?
local function send(list, command, key)
  for first = 1, #list, LIST_MAX do
    local last = math.min(first + LIST_MAX - 1, #list)
    if key then
      call(command, key, unpack(list, first, last))
    else
      call(command, unpack(list, first, last))
    end
  end
end

-- The batch that steps apply to.
local packed = ''

-- Every watch and its watchers, if they are few; false if they are many; nil if not yet asked.
local few_watches

-- Has the newest of some watchers hit the others, and returns it.
---@param watchers string
---@return string
local function keep_newest(watchers)
  local newest = sub(watchers, 1, 8)
  for at = 9, #watchers, 8 do
    if struct.unpack('>i8', watchers, at) > struct.unpack('>i8', newest) then
      newest = sub(watchers, at, at + 7)
    end
  end
  for at = 1, #watchers, 8 do
    local watcher = sub(watchers, at, at + 7)
    if watcher ~= newest then call('ZADD', hits, '0', watcher .. newest) end
  end
  return newest
end

---@param hashes string
---@param watch boolean
---@param keeps_newest boolean
local function set_watches(hashes, watch, keeps_newest)
  few_watches = nil
  for first = 1, #hashes, 16 * LIST_MAX do
    local fields, kept, emptied = {}, {}, {}
    for at = first, math.min(first + 16 * LIST_MAX - 1, #hashes), 16 do
      fields[#fields + 1] = sub(hashes, at, at + 15)
    end
    for i, watchers in ipairs(call('HMGET', watches, unpack(fields))) do
      local others = watchers or ''
      for at = #others - 7, 1, -8 do
        if sub(others, at, at + 7) == packed then
          others = sub(others, 1, at - 1) .. sub(others, at + 8)
        end
      end
      if watch then others = others .. packed end
      if keeps_newest and #others > 8 then others = keep_newest(others) end
      if others ~= '' then
        kept[#kept + 1] = fields[i]
        kept[#kept + 1] = others
      else
        emptied[#emptied + 1] = fields[i]
      end
    end
    send(kept, 'HSET', watches)
    send(emptied, 'HDEL', watches)
  end
end

-- Takes the watchers of a hash, which ends their watches.
---@param hash string
---@param watchers string
---@param found table<string, boolean>
local function collect(hash, watchers, found)
  call('HDEL', watches, hash)
  few_watches = nil
  for at = 1, #watchers, 8 do found[sub(watchers, at, at + 7)] = true end
end

-- `hashes` is one byte and then a pair of hashes for each item. Looks up one hash of each pair.
---@param hashes string
---@param start integer
---@param found table<string, boolean>
local function look_up(hashes, start, found)
  for first = start, #hashes, 32 * LIST_MAX do
    local fields, n = {}, 0
    for at = first, math.min(first + 32 * LIST_MAX - 1, #hashes), 32 do
      n = n + 1
      fields[n] = sub(hashes, at, at + 15)
    end
    local answers = call('HMGET', watches, unpack(fields))
    for i = 1, n do
      if answers[i] then collect(fields[i], answers[i], found) end
    end
  end
end

---@param hashes string
local function mark_hits(hashes)
  if few_watches == nil then
    few_watches = call('HLEN', watches) <= FEW_WATCHES and call('HGETALL', watches)
  end
  local found = {}
  local few = few_watches
  if few then
    -- Searching the hashes for each watch is cheaper than cutting them up.
    for i = 1, #few, 2 do
      local at = find(hashes, few[i], 2, true)
      while at and at % 16 ~= 2 do at = find(hashes, few[i], at + 1, true) end
      if at then collect(few[i], few[i + 1], found) end
    end
  else
    look_up(hashes, 2, found)
    if totals[CONTENT_WATCHES] > 0 then look_up(hashes, 18, found) end
  end
  for watcher in pairs(found) do call('ZADD', hits, '0', watcher .. packed) end
end

-- Each returns a refusal, or nothing.
---@type table<string, fun(a: string, b: string): integer?>
local checks = {
  hits = function(watcher, most)
    local last = watcher .. string.rep('\255', 8)
    local count = call('ZLEXCOUNT', hits, '[' .. watcher, '[' .. last)
    if count > tonumber(most) then return CONFLICT end
  end,
  note = function(key, value)
    if call('HGET', notes, key) ~= value then return CONFLICT end
  end,
  no_note = function(key)
    if call('HGET', notes, key) then return CONFLICT end
  end,
}

---@type table<string, fun(a: string, b: string)>
local steps = {
  batch = function(number) packed = number end,
  seen = function(later) call('ZREM', hits, packed .. later) end,
  watch = function(hashes, keep) set_watches(hashes, true, keep == 'newest') end,
  unwatch = function(hashes) set_watches(hashes, false, false) end,
  note = function(key, value)
    call('HSET', notes, key, value)
    call('ZADD', base .. 'note-keys', '0', key)
  end,
  no_note = function(key)
    call('HDEL', notes, key)
    call('ZREM', base .. 'note-keys', key)
  end,
}

-- Each record and each change has a row, with its batch in decimal and packed. A row has no name
-- if its write was refused.
local names, numbers, rows = {}, {}, 0
local args, heads, answers, at, head = ARGV, ARGV[2], {}, 3, 1

---@param hashes string the record's hashes, or the key in which they are staged
---@param is_staged boolean
---@return integer
local function number_record(hashes, is_staged)
  local number = totals[LAST_BATCH] + 1
  totals[LAST_BATCH] = number
  packed = struct.pack('>i8', number)
  names[rows], numbers[rows] = string.format('%d', number), packed
  if totals[KEY_WATCHES] > 0 or totals[CONTENT_WATCHES] > 0 then
    mark_hits(is_staged and call('GET', hashes) or hashes)
  end
  return number
end

-- Takes the rows of a commit, and returns a refusal or nothing.
---@param changes integer
---@return integer?
local function check_stamps(changes)
  local states, refusal = base .. 's:', nil
  for row = rows + 1, rows + changes do
    local has_state, stamp
    names[row], numbers[row], has_state, stamp, head = decode('sc8Bc8', heads, head)
    local found = call('GETRANGE', states .. names[row], '0', '7')
    -- A state that damage has cut shorter than a stamp has none.
    if (has_state == 1 and found ~= stamp) or (has_state == 0 and #found == 8) then
      refusal = CONFLICT
    end
  end
  rows = rows + changes
  return refusal
end

while head <= #heads do
  local first_row = rows + 1
  -- `size` is a record's limit on the backlog, or a commit's number of changes.
  local kind, size, check_count, step_count, delta_count, answer
  kind, size, check_count, step_count, delta_count, head = decode('>Bi8I4I4B', heads, head)
  local first_delta = head
  head = head + 9 * delta_count
  if kind == COMMIT then
    answer = check_stamps(size)
  else
    rows = rows + 1
    if math.abs(totals[BACKLOG_BYTES]) >= size then
      answer = BACKLOG_FULL
    else
      answer = number_record(args[at], kind == STAGED_RECORD)
    end
    at = at + 1
  end
  local first_step = at + 3 * check_count
  for i = at, first_step - 1, 3 do
    answer = answer or checks[args[i]](args[i + 1], args[i + 2])
  end
  answer = answer or 0
  at = first_step + 3 * step_count
  if answer >= 0 then
    for i = first_step, at - 1, 3 do steps[args[i]](args[i + 1], args[i + 2]) end
    for i = first_delta, first_delta + 9 * delta_count - 1, 9 do
      local counter, delta = decode('>Bi8', heads, i)
      totals[counter] = totals[counter] + delta
    end
  else
    for row = first_row, rows do names[row] = false end
  end
  answers[#answers + 1] = answer
end

-- A column is a command, a part or an index, and runs of rows, each with a rank. MSET and RENAME
-- are followed by a value, or its staged key, for each row.
while args[at] do
  local command, target, runs = args[at], base .. args[at + 1], args[at + 2]
  local has_values = command == 'MSET' or command == 'RENAME'
  local list, n = {}, 0
  at = at + 3
  for run = 1, #runs, 16 do
    local first, last, rank = decode('>I4I4c8', runs, run)
    for row = first, last do
      local name = names[row]
      if name then
        if command == 'DEL' then
          list[n + 1], n = target .. name, n + 1
        elseif command == 'MSET' then
          list[n + 1], list[n + 2], n = target .. name, args[at], n + 2
        elseif command == 'RENAME' then
          call('RENAME', args[at], target .. name)
        elseif command == 'ZREM' then
          list[n + 1], n = rank .. numbers[row], n + 1
        else
          list[n + 1], list[n + 2], n = '0', rank .. numbers[row], n + 2
        end
      end
      if has_values then at = at + 1 end
    end
  end
  send(list, command, (command == 'ZREM' or command == 'ZADD') and target or nil)
end
call('SET', KEYS[1], struct.pack(COUNTERS, unpack(totals)))
return answers
