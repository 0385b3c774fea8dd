-- Writes of many rows. They are rolled back outside the measured time.

{% macro undone(check, needs='transactions') %}
-- needs: {{ needs }}
-- before: BEGIN
-- check: {{ check }}
-- after: ROLLBACK
{% endmacro %}

-- case bulk-insert-values: Inserts 500 rows with one statement.
INSERT INTO plain VALUES {{ repeat("(1000#, #, 'row number # of a long statement')", 500) }};
{{ undone('SELECT COUNT(*), SUM(k) FROM plain') }}

-- case bulk-insert-select: Copies 1,000 rows from another table.
INSERT INTO plain (k, note) SELECT quantity, note FROM purchase WHERE id <= 1000;
{{ undone('SELECT COUNT(*), SUM(k) FROM plain') }}

-- case bulk-insert-indexes: Copies 200 rows into a table with seven secondary indexes.
INSERT INTO indexed SELECT * FROM purchase WHERE id BETWEEN 3001 AND 3200;
{{ undone('SELECT COUNT(*), SUM(amount) FROM indexed') }}

-- case bulk-insert-foreign-key: Inserts 500 rows whose parents must exist.
INSERT INTO child SELECT n + 5000, 1 + n % 400 FROM numbers WHERE n <= 500;
{{ undone('SELECT COUNT(*) FROM child', 'innodb') }}

-- case bulk-insert-virtual-index: Inserts 200 rows into a table with an index on a virtual column.
INSERT INTO computed (id, placed, note) SELECT -id, placed, note FROM purchase WHERE id <= 200;
{{ undone('SELECT COUNT(*), MAX(day_placed) FROM computed WHERE id < 0', 'innodb') }}

-- case bulk-insert-ignore: Inserts 500 rows, of which half exist and are ignored.
INSERT IGNORE INTO plain SELECT n + 1750, n, 'new' FROM numbers WHERE n <= 500;
{{ undone('SELECT COUNT(*), SUM(k) FROM plain') }}

-- case bulk-upsert: Inserts 500 rows, of which half exist and are updated.
INSERT INTO plain SELECT n + 1750, n, 'new' FROM numbers WHERE n <= 500 ON DUPLICATE KEY UPDATE k = k + 1;
{{ undone('SELECT COUNT(*), SUM(k) FROM plain') }}

-- case bulk-update: Updates 1,000 rows in place.
UPDATE plain SET k = k + 1 WHERE id <= 1000;
{{ undone('SELECT SUM(k) FROM plain') }}

-- case bulk-update-case: Updates 200 rows with a long CASE, as an ORM does.
UPDATE plain SET k = CASE id {{ repeat('WHEN #0 THEN -#', 200, ' ') }} END WHERE id IN ({{ repeat('#0', 200) }});
{{ undone('SELECT SUM(k) FROM plain') }}

-- case bulk-update-indexes: Updates the index by which it finds its rows.
UPDATE indexed SET amount = amount + 1000 WHERE amount < 120;
{{ undone('SELECT SUM(amount) FROM indexed') }}

-- case bulk-update-join: Updates rows with values from a join.
UPDATE plain t JOIN customer c ON c.id = t.id SET t.k = -c.region_id WHERE c.region_id <= 10;
{{ undone('SELECT SUM(k) FROM plain') }}

-- case bulk-update-subquery: Updates the rows that a subquery names.
UPDATE plain SET k = 0 WHERE id IN (SELECT id FROM customer WHERE region_id = 7);
{{ undone('SELECT SUM(k) FROM plain') }}

-- case bulk-delete-range: Deletes 250 rows from a table with several indexes.
DELETE FROM indexed WHERE id BETWEEN 1001 AND 1250;
{{ undone('SELECT COUNT(*) FROM indexed') }}

-- case bulk-delete-oldest: Deletes the first 100 rows in the order of an index.
DELETE FROM indexed ORDER BY placed LIMIT 100;
{{ undone('SELECT MIN(placed) FROM indexed') }}

-- case bulk-delete-join: Deletes the rows that a join finds.
DELETE t FROM plain t JOIN customer c ON c.id = t.id WHERE c.region_id <= 10;
{{ undone('SELECT COUNT(*) FROM plain') }}

-- case bulk-delete-cascade: Deletes 50 rows, and so the rows that refer to them.
DELETE FROM parent WHERE id <= 50;
{{ undone('SELECT COUNT(*) FROM child', 'innodb') }}
