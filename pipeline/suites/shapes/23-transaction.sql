-- Transactions, locks and old versions of rows.

-- data
CREATE TABLE versioned (id INT PRIMARY KEY, k INT NOT NULL, KEY (k));
INSERT INTO versioned SELECT n, n FROM numbers WHERE n <= 200;
CREATE TABLE queue (id INT PRIMARY KEY, k INT NOT NULL);
INSERT INTO queue SELECT n, n FROM numbers WHERE n <= 2000;
ANALYZE TABLE versioned, queue;

-- case transaction-read-only: Begins a transaction, reads a row and commits.
-- needs: transactions
START TRANSACTION READ ONLY;
SELECT amount FROM purchase WHERE id = 4711;
COMMIT;

-- case transaction-lock-rows: Locks 2,000 rows, and releases them.
-- needs: transactions
BEGIN;
SELECT SUM(k) FROM queue FOR UPDATE;
COMMIT;

-- case transaction-read-committed: Scans for rows to lock, and releases those that do not match.
-- needs: transactions
-- session: SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED
BEGIN;
SELECT id FROM queue WHERE k % 500 = 0 FOR UPDATE;
COMMIT;

-- case transaction-rollback: Rolls back an update of 1,000 rows.
-- needs: transactions
-- before: BEGIN
-- before: UPDATE queue SET k = k + 1 WHERE id <= 1000
ROLLBACK;
-- check: SELECT SUM(k) FROM queue

-- case transaction-savepoints: Sets a savepoint, writes, and goes back to it.
-- needs: transactions
-- before: BEGIN
SAVEPOINT here;
UPDATE queue SET k = 0 WHERE id = 5;
ROLLBACK TO SAVEPOINT here;
-- check: SELECT k FROM queue WHERE id = 5
-- after: ROLLBACK

-- case transaction-xa: Writes in an XA transaction, and rolls it back.
-- needs: innodb
XA START 'job';
UPDATE queue SET k = 0 WHERE id = 5;
SELECT k FROM queue WHERE id = 5;
XA END 'job';
XA ROLLBACK 'job';

-- case transaction-old-versions: Reads rows that an open transaction has changed ten times.
-- needs: innodb
-- other: BEGIN
{% for i in range(10) %}
-- other: UPDATE versioned SET k = k + 1000
{% endfor %}
SELECT SUM(k) FROM versioned IGNORE INDEX (k);

-- case transaction-old-versions-index: Reads a secondary index that an open transaction has changed.
-- needs: innodb
-- other: BEGIN
{% for i in range(3) %}
-- other: UPDATE versioned SET k = k + 1000
{% endfor %}
SELECT SUM(k) FROM versioned FORCE INDEX (k);

-- case transaction-skip-locked: Takes the first free row of a queue whose start is locked.
-- needs: skip-locked innodb
-- other: BEGIN
-- other: SELECT COUNT(*) FROM queue FORCE INDEX (PRIMARY) WHERE id <= 500 FOR UPDATE
SELECT id > 500 FROM queue ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED;

-- case transaction-table-locks: Locks three tables, and releases them.
LOCK TABLES queue WRITE, customer READ, product READ;
SELECT k FROM queue WHERE id = 5;
UNLOCK TABLES;

-- case transaction-named-lock: Takes and releases a named lock.
DO GET_LOCK('job', 10);
SELECT RELEASE_LOCK('job');
