-- Stored procedures, functions and triggers.

-- data
CREATE FUNCTION with_tax(net DECIMAL(10, 2)) RETURNS DECIMAL(12, 2) DETERMINISTIC RETURN net * 1.2;
CREATE FUNCTION region_of(who INT) RETURNS INT READS SQL DATA
  RETURN (SELECT region_id FROM customer WHERE id = who);
CREATE PROCEDURE purchases_of(who INT) SELECT id, amount FROM purchase WHERE customer_id = who;
CREATE PROCEDURE count_up()
  BEGIN
    DECLARE i, total INT DEFAULT 0;
    DECLARE said VARCHAR(40) DEFAULT '';
    WHILE i < 500 DO
      SET i = i + 1;
      IF i % 3 = 0 THEN SET total = total + i; ELSE SET said = CONCAT('at ', i); END IF;
    END WHILE;
    SELECT total, said;
  END;
CREATE PROCEDURE look_up_each()
  BEGIN
    DECLARE i, total, one INT DEFAULT 0;
    WHILE i < 200 DO
      SET i = i + 1;
      SELECT quantity INTO one FROM purchase WHERE id = i;
      SET total = total + one;
    END WHILE;
    SELECT total;
  END;
CREATE PROCEDURE fetch_each()
  BEGIN
    DECLARE done, total, one INT DEFAULT 0;
    DECLARE each_row CURSOR FOR SELECT category FROM product;
    DECLARE CONTINUE HANDLER FOR NOT FOUND SET done = 1;
    OPEN each_row;
    REPEAT
      SET total = total + one;
      FETCH each_row INTO one;
    UNTIL done END REPEAT;
    CLOSE each_row;
    SELECT total;
  END;
CREATE PROCEDURE refuse() SIGNAL SQLSTATE '45000' SET MESSAGE_TEXT = 'refused';
CREATE PROCEDURE catch_each()
  BEGIN
    DECLARE i, caught INT DEFAULT 0;
    DECLARE CONTINUE HANDLER FOR SQLEXCEPTION SET caught = caught + 1;
    WHILE i < 200 DO
      SET i = i + 1;
      CALL refuse();
    END WHILE;
    SELECT caught;
  END;
CREATE PROCEDURE with_temporary_table()
  BEGIN
    CREATE TEMPORARY TABLE chosen SELECT id, amount FROM purchase WHERE customer_id < 20;
    SELECT COUNT(*), SUM(amount) FROM chosen;
    DROP TEMPORARY TABLE chosen;
  END;

CREATE TABLE watched (id INT PRIMARY KEY, amount INT NOT NULL, doubled INT);
CREATE TABLE audit (id INT NOT NULL, amount INT NOT NULL, PRIMARY KEY (id, amount));
INSERT INTO watched SELECT n, n, 2 * n FROM numbers WHERE n <= 200;
CREATE TRIGGER fill BEFORE INSERT ON watched FOR EACH ROW SET NEW.doubled = 2 * NEW.amount;
CREATE TRIGGER record AFTER UPDATE ON watched FOR EACH ROW INSERT INTO audit VALUES (OLD.id, OLD.amount);
ANALYZE TABLE watched, audit;

-- case routine-function: Calls a stored function for each row.
SELECT SUM(with_tax(price)) FROM product;

-- case routine-function-query: Calls a stored function that runs a query, for each row.
SELECT SUM(region_of(customer_id)) FROM purchase WHERE id <= {{ 300 * scale }};

-- case routine-function-constant: Looks a row up by a deterministic function of a constant.
SELECT COUNT(*) FROM purchase WHERE amount BETWEEN with_tax(100) AND with_tax(101);

-- case routine-call: Calls a procedure that sends a few rows.
CALL purchases_of(77);

-- case routine-loop: Runs a loop of assignments and conditions.
CALL count_up();

-- case routine-statements: Runs a query in each pass of a loop.
CALL look_up_each();

-- case routine-cursor: Fetches 1,000 rows through a cursor.
CALL fetch_each();

-- case routine-handler: Catches the errors that another procedure signals.
CALL catch_each();

-- case routine-temporary-table: Makes, reads and drops a temporary table in a procedure.
CALL with_temporary_table();

-- case routine-trigger-before: Inserts rows whose trigger fills a column.
-- needs: transactions
-- before: BEGIN
INSERT INTO watched (id, amount) SELECT n + 1000, n FROM numbers WHERE n <= 300;
-- check: SELECT COUNT(*), SUM(doubled) FROM watched
-- after: ROLLBACK

-- case routine-trigger-after: Updates rows whose trigger writes to another table.
-- needs: transactions
-- before: BEGIN
UPDATE watched SET amount = amount + 1;
-- check: SELECT COUNT(*), SUM(amount) FROM audit
-- after: ROLLBACK
