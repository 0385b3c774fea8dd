-- Executes the case that client.py wrote, again and again. It runs under meter.lua, which times only
-- `event`. Results are read and checked between the events.

local ffi = require("ffi")
ffi.cdef [[
typedef struct {
   volatile double deadline, connection, is_done, is_cut_off, has_answer, rows;
} sqldyno_slot;
// The start of MYSQL_FIELD, which both client libraries share.
typedef struct {
   char *names[7];
   unsigned long lengths[2];
   unsigned name_lengths[7], flags, decimals, charset, type;
} sqldyno_column;
sqldyno_column *sqldyno_field(void *, unsigned) asm("mysql_fetch_field_direct");
char **sqldyno_fetch_row(void *) asm("mysql_fetch_row");
unsigned long *sqldyno_fetch_lengths(void *) asm("mysql_fetch_lengths");
unsigned sqldyno_num_fields(void *) asm("mysql_num_fields");
unsigned long sqldyno_thread_id(void *) asm("mysql_thread_id");
]]

-- Hardly any of this is timed, and compiling it would disturb the first executions.
jit.off()

local C, now, counted = ffi.C, sqldyno.now, sqldyno.counted
local case = dofile("case.lua")
local MEASURED, WARM_UP = 0, 1
local MOST_PLAN_ROWS = 30
-- The second execution can go wrong where the first did not, as it finds a cached plan.
local CHECKED_EXECUTIONS, WARM_UP_SHARE = 2, 0.15

-- Appends the statement's results to `results`. Gives its error, if any, and the time that it took.
local function try(con, sql, results)
   if counted.sending then counted.sending() end
   local handle = counted.handle(con)
   local failed, seconds = sqldyno.send(handle, sql, #sql, results)
   if not failed then return nil, seconds end
   return ("%s (error %d)"):format(ffi.string(C.sqldyno_error(handle)), C.sqldyno_errno(handle))
end

local function send(con, statements, results)
   local total = 0
   for i = 1, #statements do
      local failure, seconds = try(con, statements[i], results)
      if failure then error(failure, 0) end
      total = total + seconds
   end
   return total
end

-- Gives the number of their rows.
local function free(results)
   local rows = 0
   for i = #results, 1, -1 do
      rows = rows + tonumber(C.sqldyno_num_rows(results[i]))
      C.sqldyno_free_result(results[i])
      results[i] = nil
   end
   return rows
end

local function discard(con, statements)
   local results = {}
   send(con, statements, results)
   free(results)
end

local function each_row(result, visit)
   local fields = C.sqldyno_num_fields(result)
   for _ = 1, tonumber(C.sqldyno_num_rows(result)) do
      local row = C.sqldyno_fetch_row(result)
      visit(row, C.sqldyno_fetch_lengths(result), fields)
   end
end

-- For client.py, which compares them. Each number is a line, and a value follows its size.
local function keep_rows(results, name)
   local file = assert(io.open(name, "wb"))
   for _, result in ipairs(results) do
      local fields = C.sqldyno_num_fields(result)
      file:write(("%d\n%d\n"):format(fields, tonumber(C.sqldyno_num_rows(result))))
      for i = 0, fields - 1 do file:write(C.sqldyno_field(result, i).type, "\n") end
      each_row(result, function(row, sizes)
         for i = 0, fields - 1 do
            if row[i] == nil then
               file:write("-1\n")
            else
               file:write(tonumber(sizes[i]), "\n", ffi.string(row[i], sizes[i]))
            end
         end
      end)
   end
   assert(file:close())
end

local function keep_plan(con)
   local results, lines = {}, {}
   if not case.explain or try(con, case.explain, results) then return end
   each_row(results[1], function(row, sizes, fields)
      local values = {}
      for i = 0, fields - 1 do values[i + 1] = row[i] ~= nil and ffi.string(row[i], sizes[i]) or "" end
      if #lines < MOST_PLAN_ROWS then lines[#lines + 1] = table.concat(values, "\t") .. "\n" end
   end)
   free(results)
   local file = assert(io.open("plan", "w"))
   file:write(table.concat(lines))
   file:close()
end

-- Gives the statement, and its parameters, which must be kept for as long as it is.
local function prepare(con)
   local statement, bound = con:prepare(case.statements[1]), {}
   if statement == nil then error("cannot prepare the statement", 0) end
   for i, value in ipairs(case.values) do
      local is_text = type(value) == "string"
      bound[i] = statement:bind_create(sysbench.sql.type[is_text and "VARCHAR" or "BIGINT"], is_text and #value)
      bound[i]:set(value)
   end
   statement:bind_param(unpack(bound))
   return {statement, bound}
end

local function execute(prepared)
   local result = prepared[1]:execute()
   return result ~= nil and result.nrows or 0
end

-- Gives a function that executes the case once, and gives the number of rows that it cannot keep.
local function executor(driver, con, slot, results)
   if case.protocol == "prepared" then
      local prepared = prepare(con)
      return function() return execute(prepared) end
   elseif case.protocol == "prepare-each-time" then
      return function()
         local prepared = prepare(con)
         local rows = execute(prepared)
         prepared[1]:close()
         return rows
      end
   elseif case.protocol == "connect" then
      return function()
         local new = driver:connect()
         slot.connection = tonumber(C.sqldyno_thread_id(counted.handle(new)))
         send(new, case.statements, results)
         new:disconnect()
         return 0
      end
   end
   return function()
      sqldyno.latency = nil -- in case it is cut off
      sqldyno.latency = send(con, case.statements, results)
      return 0
   end
end

local function worker(thread_id, slot)
   local driver, results = sysbench.sql.driver(), {}
   local con = driver:connect()
   local other = #case.other > 0 and driver:connect()
   discard(con, case.session)
   if other then discard(other, case.other) end
   if thread_id == 0 then keep_plan(con) end
   slot.connection = tonumber(C.sqldyno_thread_id(counted.handle(con)))
   local once = executor(driver, con, slot, results)
   local unread, usual_rows, checked, began, measuring = 0, nil, 0, nil, nil

   local function look_at_results()
      if slot.is_cut_off == 1 then return free(results) end
      local rows = unread
      for i = 1, #results do rows = rows + tonumber(C.sqldyno_num_rows(results[i])) end
      if rows ~= (usual_rows or rows) then
         error(("one execution gave %d rows, and another %d"):format(usual_rows, rows), 0)
      end
      usual_rows = rows
      if checked < CHECKED_EXECUTIONS then
         send(con, case.check, results)
         keep_rows(case.counts_only and {} or results, ("rows-%d-%d"):format(thread_id, checked))
         slot.rows, slot.has_answer = unread + free(results), 1
         checked = checked + 1
      end
      free(results)
      discard(con, case.after)
   end

   local function next_event()
      if began then look_at_results() end
      local time = now()
      local is_over = sqldyno.is_over -- where instructions are counted, the clock has no say
      if is_over == nil then is_over = measuring and (time - measuring >= case.seconds or slot.is_cut_off == 1) end
      if is_over then
         -- The rollback of a connection that only closes would go on during the next case.
         if other then discard(other, {"ROLLBACK"}) end
         slot.is_done = 1
         return
      end
      if began and not measuring and time - began >= WARM_UP_SHARE * case.seconds then measuring = time end
      began = began or time
      if slot.is_cut_off == 1 and #case.before + #case.after > 0 then
         error("the case reached its time limit. Raise --option time_limit", 0)
      end
      slot.is_cut_off = 0
      discard(con, case.before)
      slot.deadline = now() + case.time_limit
      return measuring and MEASURED or WARM_UP
   end

   return next_event, function()
      local succeeded, result = pcall(once)
      slot.deadline = 0
      if not succeeded and slot.is_cut_off == 0 then
         slot.is_done = 1
         error(type(result) == "table" and result.sql_errmsg or result, 0)
      end
      unread = succeeded and result or 0
   end
end

-- A server's own time limit would count the time for which it was frozen.
local function keep_time_limit(slots, workers)
   local con
   repeat
      sqldyno.sleep(0.003)
      local working = false
      for i = 0, workers - 1 do
         local slot = slots[i]
         local deadline = slot.deadline
         working = working or slot.is_done == 0
         if deadline > 0 and slot.is_cut_off == 0 and now() > deadline then
            con = con or sysbench.sql.driver():connect()
            if slot.deadline == deadline then
               slot.is_cut_off = 1
               try(con, ("KILL QUERY %d"):format(slot.connection), {})
            end
         end
      end
   until not working
end

-- Else the keeper of the time limit would wait for ever for a worker that has failed.
local function telling_of_failure(slot, step)
   return function()
      local succeeded, result = pcall(step)
      if succeeded then return result end
      slot.is_done = 1
      error(result, 0)
   end
end

function thread_init(thread_id)
   local workers = sysbench.opt.threads - 1
   local slots = ffi.cast("sqldyno_slot *", sqldyno.map("slots", workers * ffi.sizeof("sqldyno_slot")))
   if thread_id == workers then
      sqldyno.next_event = function() keep_time_limit(slots, workers) end
   else
      local slot = slots[thread_id]
      local next_event, once = worker(thread_id, slot)
      sqldyno.next_event, event = telling_of_failure(slot, next_event), once
   end
end

function event() end
