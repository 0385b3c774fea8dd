-- Counts the rows and warnings of the statements that a script sends through sysbench.sql.

local ffi = require("ffi")
ffi.cdef [[
int64_t sqldyno_affected_rows(void *) asm("mysql_affected_rows");
unsigned sqldyno_warning_count(void *) asm("mysql_warning_count");
]]

local C = ffi.C
-- These report the rows that the server chose to copy, which the data does not change by.
local COPIES = {alter = true, create = true, drop = true}
local counted = {statements = 0, rows_sent = 0, rows_changed = 0, warnings = 0}

-- The client library's handle of a connection.
function counted.handle(con) return ffi.cast("void ***", con.opaque)[0][0] end

local function count(con, result, sql)
   if result == nil and con.error ~= 0 then return result end
   local handle = counted.handle(con)
   counted.statements = counted.statements + 1
   counted.warnings = counted.warnings + C.sqldyno_warning_count(handle)
   if result ~= nil then
      counted.rows_sent = counted.rows_sent + result.nrows
      return result
   end
   local rows = tonumber(C.sqldyno_affected_rows(handle))
   if rows == 1 or rows > 1 and not COPIES[(sql:match("%a+") or ""):lower()] then
      counted.rows_changed = counted.rows_changed + rows
   end
   return result
end

-- The methods of a C type cannot be replaced, but the `ffi` through which they send can.
local environment = setmetatable({ffi = {C = {
   db_query = function(con, sql, size) return count(con, C.db_query(con, sql, size), sql) end,
   db_execute = function(prepared) return count(prepared.connection, C.db_execute(prepared), "") end,
}}}, {__index = _G})
setfenv(ffi.typeof("sql_connection").query, environment)
setfenv(ffi.typeof("sql_statement").execute, environment)

return counted
