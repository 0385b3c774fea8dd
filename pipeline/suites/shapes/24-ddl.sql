-- Making, altering and dropping tables.

-- data
CREATE TABLE changing (id INT PRIMARY KEY, k INT NOT NULL, code CHAR(16) NOT NULL);
INSERT INTO changing SELECT id, customer_id, code FROM purchase WHERE id <= {{ 3000 * scale }};
CREATE TABLE emptied LIKE plain;
ANALYZE TABLE changing, emptied;

{% set indexes = "SELECT COUNT(*) FROM information_schema.statistics WHERE table_schema = DATABASE() AND table_name = " %}
-- case ddl-create-table: Makes a table with six secondary indexes.
-- waits: for the disk
CREATE TABLE made LIKE purchase;
-- check: {{ indexes }} 'made'
-- after: DROP TABLE made

-- case ddl-drop-table: Drops a table.
-- waits: for the disk
-- before: CREATE TABLE made (id INT PRIMARY KEY)
DROP TABLE made;
-- check: {{ indexes }} 'made'

-- case ddl-create-select: Makes a table from the result of a query.
-- waits: for the disk
CREATE TABLE made SELECT * FROM customer;
-- check: SELECT COUNT(*), SUM(credit) FROM made
-- after: DROP TABLE made

-- case ddl-temporary-table: Makes a temporary table, fills a row and drops it.
CREATE TEMPORARY TABLE scratch (id INT PRIMARY KEY, note VARCHAR(80));
INSERT INTO scratch VALUES (1, 'one');
SELECT * FROM scratch;
DROP TEMPORARY TABLE scratch;

-- case ddl-truncate: Empties a table.
-- waits: for the disk
-- before: INSERT INTO emptied SELECT * FROM plain WHERE id <= 100
TRUNCATE TABLE emptied;
-- check: SELECT COUNT(*) FROM emptied

-- case ddl-rename: Renames a table.
-- waits: for the disk
RENAME TABLE emptied TO renamed;
-- check: {{ indexes }} 'renamed'
-- after: RENAME TABLE renamed TO emptied

-- case ddl-add-index: Builds a secondary index.
-- parallel: MySQL 8 builds indexes with several threads
-- waits: for the disk
ALTER TABLE changing ADD KEY by_code (code, k);
-- check: SELECT COUNT(*) FROM changing FORCE INDEX (by_code) WHERE code > '8'
-- after: ALTER TABLE changing DROP KEY by_code

-- case ddl-add-column: Adds a column at the end, in the quickest way that the server has.
-- waits: for the disk
-- before: CREATE TABLE made (id INT PRIMARY KEY) SELECT n AS id FROM numbers WHERE n <= 500
ALTER TABLE made ADD added INT NOT NULL DEFAULT 7;
-- check: SELECT SUM(added) FROM made
-- after: DROP TABLE made

-- case ddl-rebuild: Rebuilds a table in place.
-- parallel: MySQL 8 builds indexes with several threads
-- waits: for the disk
ALTER TABLE changing FORCE;
-- check: SELECT COUNT(*), SUM(k) FROM changing

-- case ddl-copy: Rebuilds a table by copying its rows.
-- waits: for the disk
ALTER TABLE changing FORCE, ALGORITHM = COPY;
-- check: SELECT COUNT(*), SUM(k) FROM changing

-- case ddl-analyze: Collects a table's statistics.
-- waits: for the disk
-- compare: count
ANALYZE TABLE changing;

-- case ddl-view: Makes a view, reads it and drops it.
-- waits: for the disk
CREATE VIEW made AS SELECT * FROM layer0;
SELECT * FROM made WHERE id = 5;
DROP VIEW made;

-- case ddl-reopen-table: Closes a table, so that the next query must open it again.
FLUSH LOCAL TABLES form;
SELECT c1 FROM form WHERE id = 1;
