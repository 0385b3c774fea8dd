-- Connecting, and the text and prepared protocols.

-- case protocol-connect: Connects, asks for a constant and disconnects.
-- protocol: connect
SELECT 1;

-- case protocol-connect-and-read: Connects, sets up a session as a driver does, and reads a row.
-- protocol: connect
SET NAMES utf8mb4;
SET autocommit = 1, sql_mode = 'STRICT_ALL_TABLES';
SELECT name FROM customer WHERE id = 5;

-- case protocol-constant: Sends the shortest query that there is.
SELECT 1;

-- case protocol-set-variables: Sets and reads session variables.
SET SESSION sort_buffer_size = 262144, sql_mode = 'STRICT_ALL_TABLES', @a = 5;
SELECT @@sort_buffer_size, @@autocommit, @a;

-- case protocol-prepared-point: Executes a prepared look-up by the primary key.
-- protocol: prepared
-- values: 4711
SELECT * FROM purchase WHERE id = ?;

-- case protocol-prepared-dates: Executes a prepared range of times that are given as text.
-- protocol: prepared
-- values: "2023-03-01", "2023-03-08"
SELECT id, amount FROM purchase WHERE placed >= ? AND placed < ?;

-- case protocol-prepared-join: Executes a prepared join with a sort and a limit.
-- protocol: prepared
-- values: 7, "gold", 10
SELECT p.id, c.name FROM customer c JOIN purchase p ON p.customer_id = c.id
  WHERE c.region_id = ? AND c.tier = ? ORDER BY p.placed, p.id LIMIT ?;

-- case protocol-prepared-optional: Executes a prepared query whose parameter may switch a filter off.
-- protocol: prepared
-- values: 77, 77
SELECT id FROM purchase WHERE ? = 0 OR customer_id = ?;

-- case protocol-prepared-many-values: Executes a prepared IN list of 1,000 parameters.
-- protocol: prepared
-- values: {{ repeat('#3', 1000) }}
SELECT id FROM purchase WHERE id IN ({{ repeat('?', 1000) }});

-- case protocol-prepared-rows: Sends 2,000 rows in the binary format.
-- protocol: prepared
-- values: {{ 2000 * scale }}
SELECT * FROM purchase WHERE id <= ?;

-- case protocol-prepare-each-time: Prepares, executes and closes a statement, as many drivers do.
-- protocol: prepare-each-time
-- values: 77
SELECT p.id, d.name FROM purchase p JOIN product d ON d.id = p.product_id WHERE p.customer_id = ?;

-- case protocol-execute-in-sql: Executes a statement that was prepared with SQL's PREPARE.
-- session: PREPARE look_up FROM 'SELECT * FROM purchase WHERE id = ?'
-- session: SET @id = 4711
EXECUTE look_up USING @id;
