-- The five transactions. They run under meter.lua, which times each and tries it again after a
-- deadlock. A client sends its next at once, with no time for keying or thinking.

local settings = dofile("settings.lua")
local random, floor, concat = math.random, math.floor, table.concat
local WAREHOUSES, DISTRICTS, CUSTOMERS, ITEMS = settings.warehouses, 10, 3000, 100000
local SYLLABLES = {[0] = "BAR", "OUGHT", "ABLE", "PRI", "PRES", "ESE", "ANTI", "CALLY", "ATION", "EING"}
local con

local function send(sql, ...) return con:query(sql:format(...)) end

local function rows(sql, ...)
   local result, found = send(sql, ...), {}
   for i = 1, result ~= nil and result.nrows or 0 do found[i] = result:fetch_row() end
   return found
end

local function row(sql, ...) return rows(sql, ...)[1] or error("no row for " .. sql:format(...), 0) end

local function percent(share) return random(100) <= share end

-- A bitwise OR of two uniform numbers makes some values far likelier than others.
local function skewed(mask, shift, least, most)
   return (bit.bor(random(0, mask), random(least, most)) + shift) % (most - least + 1) + least
end

local function other_than(w)
   return WAREHOUSES == 1 and w or (w + random(WAREHOUSES - 1) - 1) % WAREHOUSES + 1
end

local function customer_id() return skewed(1023, 259, 1, CUSTOMERS) end

-- An id, or a last name. The shift differs by 66 from that with which the names were loaded.
local function customer_key()
   if not percent(60) then return customer_id() end
   local n = skewed(255, 223, 0, 999)
   return SYLLABLES[floor(n / 100)] .. SYLLABLES[floor(n / 10) % 10] .. SYLLABLES[n % 10]
end

-- Of those with one last name, it is the middle one by first name.
local function find_customer(w, d, key)
   if type(key) == "number" then return key end
   local found = rows("SELECT c_id FROM customer WHERE c_w_id = %d AND c_d_id = %d AND c_last = '%s' ORDER BY c_first",
      w, d, key)
   return tonumber(found[math.ceil(#found / 2)][1])
end

local OF_DISTRICT = " WHERE d_w_id = %d AND d_id = %d"
local OF_CUSTOMER = " WHERE c_w_id = %d AND c_d_id = %d AND c_id = %d"
local OF_ORDER = " WHERE o_w_id = %d AND o_d_id = %d AND o_id = %d"
local OF_LINES = " WHERE ol_w_id = %d AND ol_d_id = %d AND ol_o_id = %d"

-- Each of the five draws its input, and gives the function that does the work. An attempt after a
-- deadlock therefore has the same input.

local function new_order(w)
   local d, c, lines, all_local = random(DISTRICTS), customer_id(), {}, 1
   for i = 1, random(5, 15) do
      lines[i] = {item = skewed(8191, 7911, 1, ITEMS), supplier = percent(1) and other_than(w) or w, quantity = random(10)}
      if lines[i].supplier ~= w then all_local = 0 end
   end
   if percent(1) then lines[#lines].item = ITEMS + 1 end -- a typing mistake
   -- Locks that are always taken in one order cannot deadlock.
   table.sort(lines, function(a, b) return a.item < b.item or (a.item == b.item and a.supplier < b.supplier) end)
   return function()
      send("BEGIN")
      local o = tonumber(row("SELECT d_next_o_id, d_tax FROM district" .. OF_DISTRICT .. " FOR UPDATE", w, d)[1])
      send("UPDATE district SET d_next_o_id = d_next_o_id + 1" .. OF_DISTRICT, w, d)
      row("SELECT c_discount, c_last, c_credit, w_tax FROM customer JOIN warehouse ON w_id = c_w_id" .. OF_CUSTOMER, w, d, c)
      send("INSERT INTO orders VALUES (%d, %d, %d, %d, NOW(), NULL, %d, %d)", w, d, o, c, #lines, all_local)
      send("INSERT INTO new_order VALUES (%d, %d, %d)", w, d, o)
      local values = {}
      for number, line in ipairs(lines) do
         local item = rows("SELECT i_price, i_name, i_data FROM item WHERE i_id = %d", line.item)[1]
         if not item then
            send("ROLLBACK")
            return
         end
         local of_stock = (" WHERE s_w_id = %d AND s_i_id = %d"):format(line.supplier, line.item)
         local stock = row("SELECT s_quantity, s_dist_%d, s_data FROM stock%s FOR UPDATE", d, of_stock)
         local left = stock[1] - line.quantity
         send("UPDATE stock SET s_quantity = %d, s_ytd = s_ytd + %d, s_order_cnt = s_order_cnt + 1, s_remote_cnt = s_remote_cnt + %d%s",
            left >= 10 and left or left + 91, line.quantity, line.supplier == w and 0 or 1, of_stock)
         values[number] = ("(%d, %d, %d, %d, %d, %d, NULL, %d, %.2f, '%s')"):format(
            w, d, o, number, line.item, line.supplier, line.quantity, line.quantity * item[1], stock[2])
      end
      send("INSERT INTO order_line VALUES %s", concat(values, ", "))
      send("COMMIT")
   end
end

local function payment(w)
   local d, key, amount = random(DISTRICTS), customer_key(), ("%.2f"):format(random(100, 500000) / 100)
   local c_w, c_d = w, d
   if percent(15) then c_w, c_d = other_than(w), random(DISTRICTS) end
   return function()
      send("BEGIN")
      send("UPDATE warehouse SET w_ytd = w_ytd + %s WHERE w_id = %d", amount, w)
      send("UPDATE district SET d_ytd = d_ytd + %s" .. OF_DISTRICT, amount, w, d)
      local names = row("SELECT w_name, d_name, w_street_1, w_street_2, w_city, w_state, w_zip, d_street_1, d_street_2, "
         .. "d_city, d_state, d_zip FROM district JOIN warehouse ON w_id = d_w_id" .. OF_DISTRICT, w, d)
      local c = find_customer(c_w, c_d, key)
      local customer = row("SELECT c_credit, c_first, c_middle, c_last, c_street_1, c_street_2, c_city, c_state, c_zip, "
         .. "c_phone, c_since, c_credit_lim, c_discount, c_balance FROM customer" .. OF_CUSTOMER .. " FOR UPDATE", c_w, c_d, c)
      local note = customer[1] == "BC"
         and (", c_data = LEFT(CONCAT('%d %d %d %d %d %s ', c_data), 500)"):format(c, c_d, c_w, d, w, amount) or ""
      send("UPDATE customer SET c_balance = c_balance - %s, c_ytd_payment = c_ytd_payment + %s, "
         .. "c_payment_cnt = c_payment_cnt + 1%s" .. OF_CUSTOMER, amount, amount, note, c_w, c_d, c)
      send("INSERT INTO history VALUES (NULL, %d, %d, %d, %d, %d, NOW(), %s, '%s    %s')",
         c_w, c_d, c, w, d, amount, names[1], names[2])
      send("COMMIT")
   end
end

local function order_status(w)
   local d, key = random(DISTRICTS), customer_key()
   return function()
      send("BEGIN")
      local c = find_customer(w, d, key)
      row("SELECT c_balance, c_first, c_middle, c_last FROM customer" .. OF_CUSTOMER, w, d, c)
      local order = row("SELECT o_id, o_entry_d, o_carrier_id FROM orders FORCE INDEX (by_customer) "
         .. "WHERE o_w_id = %d AND o_d_id = %d AND o_c_id = %d ORDER BY o_id DESC LIMIT 1", w, d, c)
      rows("SELECT ol_i_id, ol_supply_w_id, ol_quantity, ol_amount, ol_delivery_d FROM order_line" .. OF_LINES,
         w, d, tonumber(order[1]))
      send("COMMIT")
   end
end

local function delivery(w)
   local carrier = random(10)
   return function()
      send("BEGIN")
      for d = 1, DISTRICTS do
         local oldest = rows("SELECT no_o_id FROM new_order WHERE no_w_id = %d AND no_d_id = %d ORDER BY no_o_id LIMIT 1 FOR UPDATE", w, d)[1]
         if oldest then
            local o = tonumber(oldest[1])
            send("DELETE FROM new_order WHERE no_w_id = %d AND no_d_id = %d AND no_o_id = %d", w, d, o)
            send("UPDATE orders SET o_carrier_id = %d" .. OF_ORDER, carrier, w, d, o)
            send("UPDATE order_line SET ol_delivery_d = NOW()" .. OF_LINES, w, d, o)
            local c = tonumber(row("SELECT o_c_id FROM orders" .. OF_ORDER, w, d, o)[1])
            local total = row("SELECT SUM(ol_amount) FROM order_line" .. OF_LINES, w, d, o)[1]
            send("UPDATE customer SET c_balance = c_balance + %s, c_delivery_cnt = c_delivery_cnt + 1" .. OF_CUSTOMER,
               total, w, d, c)
         end
      end
      send("COMMIT")
   end
end

local function stock_level(w)
   local d, threshold = random(DISTRICTS), random(10, 20)
   return function()
      send("BEGIN")
      local o = tonumber(row("SELECT d_next_o_id FROM district" .. OF_DISTRICT, w, d)[1])
      row("SELECT COUNT(DISTINCT s_i_id) FROM order_line JOIN stock ON s_w_id = ol_w_id AND s_i_id = ol_i_id "
         .. "WHERE ol_w_id = %d AND ol_d_id = %d AND ol_o_id BETWEEN %d AND %d AND s_quantity < %d",
         w, d, o - 20, o - 1, threshold)
      send("COMMIT")
   end
end

local KINDS = {{new_order, 45}, {payment, 43}, {order_status, 4}, {delivery, 4}, {stock_level, 4}}

local function connect()
   con = sysbench.sql.driver():connect()
   for _, sql in ipairs(settings.session) do con:query(sql) end
end

function thread_init(thread_id)
   math.randomseed(sysbench.opt.rand_seed * 20011 + thread_id)
   connect()
   -- Drawing from a shuffled deck keeps the mix exact, even in a short round.
   local deck, left, work = {}, 0, nil
   for kind, each in ipairs(KINDS) do
      for _ = 1, each[2] do deck[#deck + 1] = kind end
   end
   function sqldyno.next_event()
      left = left > 1 and left - 1 or #deck
      local drawn = random(left)
      deck[drawn], deck[left] = deck[left], deck[drawn]
      work = KINDS[deck[left]][1](random(WAREHOUSES))
      return deck[left] - 1
   end
   function event() work() end
   -- After a lock time-out the transaction is still open, and the next BEGIN would commit its half.
   function sysbench.hooks.before_restart_event() send("ROLLBACK") end
end

function event() end

function thread_done() con:disconnect() end

-- Once all clients have ended, the file `broken` lists the consistency conditions that do not hold.
function done()
   connect()
   local broken = {}
   for _, condition in ipairs(settings.conditions) do
      if con:query_row(condition[2]) ~= "0" then broken[#broken + 1] = condition[1] end
   end
   local file = assert(io.open("broken", "w"))
   file:write(concat(broken, "\n"))
   file:close()
end
