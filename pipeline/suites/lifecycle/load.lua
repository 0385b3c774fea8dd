-- The data of the lifecycle suite, and the load that gives a server something to do.
--
-- A commit adds 1 to `changes` in some rows, and a row to lifecycle_commits. After a recovery the two
-- must agree, and the second shows which acknowledged commits are there.

sysbench.cmdline.options = {
   table_size = {"Rows in each table", 0},
   tables = {"Number of tables", 0},
   changed_rows = {"Rows that a commit changes. With 0, an event reads one row", 0},
}

local TEXT = string.rep("@", 100)
local con, commits

function prepare()
   con = sysbench.sql.driver():connect()
   con:query("CREATE TABLE lifecycle_commits (thread INT, number INT, PRIMARY KEY (thread, number))")
   for table_number = 1, sysbench.opt.tables do
      con:query(([[CREATE TABLE lifecycle_%d (id INT PRIMARY KEY, changes INT NOT NULL,
         note CHAR(100) NOT NULL, pad CHAR(80) NOT NULL) CHARACTER SET latin1]]):format(table_number))
      con:bulk_insert_init(("INSERT INTO lifecycle_%d VALUES"):format(table_number))
      for id = 1, sysbench.opt.table_size do
         con:bulk_insert_next(("(%d, 0, '%s', '')"):format(id, sysbench.rand.string(TEXT)))
      end
      con:bulk_insert_done()
   end
end

function thread_init()
   con, commits = sysbench.sql.driver():connect(), 0
end

function event(thread)
   local rows, size = sysbench.opt.changed_rows, sysbench.opt.table_size
   if rows == 0 then
      con:query("SELECT note FROM lifecycle_1 WHERE id = " .. sysbench.rand.uniform(1, size))
      return
   end
   local first = sysbench.rand.uniform(1, size - rows + 1)
   con:query("BEGIN")
   con:query(("UPDATE lifecycle_1 SET changes = changes + 1, note = '%s' WHERE id BETWEEN %d AND %d"):format(
      sysbench.rand.string(TEXT), first, first + rows - 1))
   con:query(("INSERT INTO lifecycle_commits VALUES (%d, %d)"):format(thread, commits + 1))
   con:query("COMMIT")
   commits = commits + 1
end
