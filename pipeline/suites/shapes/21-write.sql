-- Writes of one row. They are rolled back outside the measured time, unless they commit.

-- data
CREATE TABLE plain (id INT AUTO_INCREMENT PRIMARY KEY, k INT NOT NULL, note VARCHAR(80) NOT NULL);
INSERT INTO plain SELECT id, customer_id, note FROM purchase WHERE id <= 2000;

CREATE TABLE indexed LIKE purchase;
ALTER TABLE indexed ADD UNIQUE KEY (note);
INSERT INTO indexed SELECT * FROM purchase WHERE id <= 2000;

CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE child (id INT PRIMARY KEY, parent_id INT NOT NULL,
    FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
INSERT INTO parent SELECT n FROM numbers WHERE n <= 400;
INSERT INTO child SELECT n, 1 + n % 400 FROM numbers WHERE n <= 2000;

CREATE TABLE upload (id INT PRIMARY KEY, content MEDIUMBLOB NOT NULL);
INSERT INTO upload VALUES (1, REPEAT('a', 200000));
CREATE TABLE form LIKE many_columns;
INSERT INTO form SELECT * FROM many_columns WHERE id <= 10;
ANALYZE TABLE plain, indexed, parent, child, upload, form;

{% macro undone(check, needs='transactions') %}
-- needs: {{ needs }}
-- before: BEGIN
-- check: {{ check }}
-- after: ROLLBACK
{% endmacro %}

-- case write-insert: Inserts a row that takes the next AUTO_INCREMENT value.
INSERT INTO plain (k, note) VALUES (-1, 'a new row');
{{ undone('SELECT note FROM plain WHERE id > 2000') }}

-- case write-insert-indexes: Inserts a row into a table with seven secondary indexes.
INSERT INTO indexed VALUES (5000, 77, 500, 3, 19.99, 1, '2024-01-01 10:00:00', 'abcdef', NULL, 'new');
{{ undone("SELECT id FROM indexed WHERE code = 'abcdef'") }}

-- case write-insert-foreign-key: Inserts a row whose parent must exist.
INSERT INTO child VALUES (5000, 77);
{{ undone('SELECT id FROM child WHERE parent_id = 77', 'innodb') }}

-- case write-insert-blob: Inserts a BLOB of 200 kB.
INSERT INTO upload VALUES (2, REPEAT('b', 200000));
{{ undone('SELECT id, CRC32(content) FROM upload') }}

-- case write-upsert: Inserts a row that exists, which updates it.
INSERT INTO plain VALUES (500, 1, 'again') ON DUPLICATE KEY UPDATE k = k + VALUES(k);
{{ undone('SELECT k FROM plain WHERE id = 500') }}

-- case write-replace: Replaces a row of a table with several indexes.
REPLACE INTO indexed VALUES (500, 77, 500, 3, 19.99, 1, '2024-01-01 10:00:00', 'abcdef', NULL, 'new');
{{ undone('SELECT * FROM indexed WHERE id = 500') }}

-- case write-update: Updates a column that has no index.
UPDATE plain SET k = k + 1 WHERE id = 600;
{{ undone('SELECT k FROM plain WHERE id = 600') }}

-- case write-update-indexes: Updates columns that are in four indexes.
UPDATE indexed SET status = 9, amount = 1, placed = '2025-05-05', customer_id = 3 WHERE id = 600;
{{ undone('SELECT id FROM indexed WHERE status = 9') }}

-- case write-update-prepared: Executes a prepared update.
-- protocol: prepared
-- values: 5, 700
UPDATE plain SET k = k + ? WHERE id = ?;
{{ undone('SELECT k FROM plain WHERE id = 700') }}

-- case write-update-many-columns: Updates one column of a row that has 500.
UPDATE form SET c250 = 99 WHERE id = 5;
{{ undone('SELECT id FROM form WHERE c250 = 99') }}

-- case write-update-blob: Appends to a BLOB of 200 kB.
UPDATE upload SET content = CONCAT(content, 'z') WHERE id = 1;
{{ undone('SELECT CRC32(content) FROM upload') }}

-- data
-- needs: json
CREATE TABLE settings (id INT PRIMARY KEY, body JSON NOT NULL);
INSERT INTO settings SELECT 1, body FROM large_document;
ANALYZE TABLE settings;

-- case write-update-json: Sets one member of a large document.
UPDATE settings SET body = JSON_SET(body, '$.key1500', 'short') WHERE id = 1;
{{ undone("SELECT JSON_UNQUOTE(JSON_EXTRACT(body, '$.key1500')) FROM settings", 'json transactions') }}

-- case write-delete: Deletes a row from a table with several indexes.
DELETE FROM indexed WHERE id = 800;
{{ undone('SELECT COUNT(*) FROM indexed') }}

-- case write-delete-cascade: Deletes a row, and so the rows that refer to it.
DELETE FROM parent WHERE id = 77;
{{ undone('SELECT COUNT(*) FROM child', 'innodb') }}

-- case write-commit: Updates a row twice, and commits each time.
-- waits: for the redo log
UPDATE plain SET k = k + 1 WHERE id = 900;
UPDATE plain SET k = k - 1 WHERE id = 900;
-- check: SELECT k FROM plain WHERE id = 900
