-- Tables with many partitions.

-- data
-- needs: innodb
CREATE TABLE ranged (id INT PRIMARY KEY, customer_id INT NOT NULL, amount DECIMAL(10, 2) NOT NULL, KEY (customer_id))
  PARTITION BY RANGE (id) (
    {% for i in range(1, 100) %}PARTITION p{{ i }} VALUES LESS THAN ({{ i * 100 * scale }}), {% endfor %}
    PARTITION rest VALUES LESS THAN MAXVALUE);
INSERT INTO ranged SELECT id, customer_id, amount FROM purchase;
CREATE TABLE hashed (id INT PRIMARY KEY, amount DECIMAL(10, 2) NOT NULL) PARTITION BY HASH (id) PARTITIONS 32;
INSERT INTO hashed SELECT id, amount FROM purchase;
ANALYZE TABLE ranged, hashed;

-- case partition-point: Reads one row from one of 100 partitions.
-- needs: innodb
SELECT * FROM ranged WHERE id = 4711;

-- case partition-pruned-range: Reads a range that lies in a few partitions.
-- needs: innodb
SELECT SUM(amount) FROM ranged WHERE id BETWEEN 2050 AND 2450;

-- case partition-every-index: Looks a key up in the index of every partition.
-- needs: innodb
SELECT id FROM ranged WHERE customer_id = 77;

-- case partition-merged-order: Merges the partitions' rows into the order of an index.
-- needs: innodb
SELECT id FROM hashed ORDER BY id LIMIT 2000;

-- case partition-scan: Scans every partition.
-- needs: innodb
SELECT SUM(amount) FROM ranged;

-- case partition-count: Counts the rows of every partition.
-- parallel: MySQL 8 counts with several threads
-- needs: innodb
SELECT COUNT(*) FROM ranged;

-- case partition-join: Prunes the partitions anew for each outer row of a join.
-- needs: innodb
SELECT STRAIGHT_JOIN SUM(h.amount) FROM customer c JOIN hashed h ON h.id = c.id;

-- case partition-update: Moves rows from one partition to another.
-- needs: innodb
-- before: BEGIN
UPDATE hashed SET id = id + 100000001 WHERE id <= 100;
-- check: SELECT COUNT(*), SUM(amount) FROM hashed WHERE id > 100000000
-- after: ROLLBACK

-- case partition-insert: Inserts rows that go to every partition.
-- needs: innodb
-- before: BEGIN
INSERT INTO hashed SELECT n + 100000000, n FROM numbers WHERE n <= 320;
-- check: SELECT COUNT(*), SUM(amount) FROM hashed WHERE id > 100000000
-- after: ROLLBACK

-- case partition-update-one: Updates one row in one of 100 partitions.
-- needs: innodb
-- before: BEGIN
UPDATE ranged SET amount = 1 WHERE id = 4711;
-- check: SELECT amount FROM ranged WHERE id = 4711
-- after: ROLLBACK
