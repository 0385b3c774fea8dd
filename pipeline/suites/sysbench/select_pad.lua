-- sysbench 0.5's `select`, which 1.0 dropped: one row's pad column, by a statement sent as text.
require("oltp_common")

function prepare_statements() end

function event()
   local number = sysbench.rand.uniform(1, sysbench.opt.tables)
   local id = sysbench.rand.default(1, sysbench.opt.table_size)
   con:query(string.format("SELECT pad FROM sbtest%d WHERE id=%d", number, id))
end
