-- Expressions over each family of types.

-- data
CREATE TABLE typed (
    id INT PRIMARY KEY,
    big BIGINT NOT NULL,
    exact DECIMAL(30, 10) NOT NULL,
    approximate DOUBLE NOT NULL,
    day_of DATE NOT NULL,
    moment DATETIME(6) NOT NULL,
    stamp TIMESTAMP NOT NULL DEFAULT '2020-01-01 00:00:00',
    span TIME(3) NOT NULL,
    choice ENUM('red', 'green', 'blue', 'black') NOT NULL,
    choices SET('a', 'b', 'c', 'd', 'e') NOT NULL,
    bits BIT(16) NOT NULL,
    digits VARCHAR(20) NOT NULL,
    words VARCHAR(80) NOT NULL,
    raw VARBINARY(16) NOT NULL
  );
INSERT INTO typed SELECT
    id, id * 1000003 + customer_id, amount * 1234567.1234567, amount * 1.5e0 + 1, DATE(placed),
    placed + INTERVAL id MICROSECOND, placed, TIME(placed), 1 + id % 4, id % 32, id % 65536,
    CONCAT(product_id, ''), note, UNHEX(code)
  FROM purchase WHERE id <= {{ 4000 * scale }};
ANALYZE TABLE typed;

-- case expression-integer: Does integer arithmetic.
SELECT SUM((big * 3 + id) DIV 7 % 1000 - (id << 2) % 11 * 0 + ABS(big % 13 - 6)) FROM typed;

-- case expression-decimal: Multiplies and rounds long decimals.
SELECT SUM(ROUND(exact * 1.19 + exact * 0.035, 2) - TRUNCATE(exact, 1)) FROM typed;

-- case expression-decimal-division: Divides long decimals.
SELECT SUM(FLOOR(exact / (id + 0.5))), SUM(exact % 7) FROM typed;

-- case expression-double: Calls mathematical functions.
SELECT ROUND(SUM(SQRT(approximate) + LN(approximate) + POW(approximate, 0.3) + SIN(approximate))) FROM typed;

-- case expression-number-to-text: Turns integers, decimals and doubles into text.
SELECT SUM(LENGTH(CONCAT(big, exact))), SUM(LENGTH(FORMAT(approximate, 2))), MAX(CONCAT(approximate) <> '') FROM typed;

-- case expression-text-to-number: Compares text with numbers, which converts each value.
SELECT COUNT(*), SUM(CAST(digits AS DECIMAL(10, 2))) FROM typed WHERE digits > 100 AND digits <> 500.5;

-- case expression-date-arithmetic: Adds intervals to dates, and takes differences.
SELECT SUM(DATEDIFF(day_of + INTERVAL 3 MONTH, '2020-01-01') + TIMESTAMPDIFF(HOUR, day_of, moment)),
    MAX(LAST_DAY(day_of)), MAX(TIME_TO_SEC(ADDTIME(span, '01:30:00')))
  FROM typed;

-- case expression-date-parts: Takes dates apart.
SELECT SUM(YEAR(moment) + MONTH(moment) + WEEK(day_of, 3) + DAYOFWEEK(day_of) + MICROSECOND(moment)) FROM typed;

-- case expression-date-text: Formats dates, and parses them again.
SELECT MAX(STR_TO_DATE(DATE_FORMAT(moment, '%d/%m/%Y %H:%i'), '%d/%m/%Y %H:%i')) FROM typed;

-- case expression-date-compare: Compares temporal columns with text and with each other.
SELECT COUNT(*) FROM typed
  WHERE moment BETWEEN '2023-02-01' AND '2024-11-01 12:00:00' AND day_of <> '2023-06-01' AND stamp >= day_of;

-- case expression-time-zone: Converts timestamps to the system's time zone and to others.
-- session: SET time_zone = 'SYSTEM'
SELECT COUNT(*), SUM(UNIX_TIMESTAMP(stamp) % 60) FROM typed
  WHERE CONVERT_TZ(stamp, '+00:00', '+05:30') > FROM_UNIXTIME(1000000000);

-- case expression-text-functions: Cuts, joins, pads and replaces text.
SELECT SUM(CRC32(CONCAT_WS('-', UPPER(LEFT(words, 9)), REPLACE(words, 'to', 'at'), LPAD(digits, 12, '0'),
    SUBSTRING_INDEX(words, ' ', -2), TRIM(LEADING 'd' FROM words)))) FROM typed;

-- case expression-like: Looks for a text anywhere in a column.
SELECT COUNT(*) FROM purchase WHERE note LIKE '%abc%';

-- case expression-long-text: Measures, searches and cuts a long text that has multi-byte characters.
-- session: SET @long = CONCAT(REPEAT('größer ', 3000), 'end')
SELECT SUM(CHAR_LENGTH(@long) + LOCATE('end', @long, id) + LENGTH(SUBSTRING(@long, -id))) FROM region
  WHERE id <= 10;

-- case expression-regexp: Matches a regular expression.
SELECT COUNT(*) FROM typed WHERE id <= {{ 2000 * scale }} AND words REGEXP '[a-f]{4}[0-9]+ before 1[0-9]';

-- case expression-regexp-replace: Replaces the matches of a regular expression.
-- needs: regexp-replace
SELECT SUM(CHAR_LENGTH(REGEXP_REPLACE(words, '[0-9]+', 'n'))) FROM typed WHERE id <= {{ 500 * scale }};

-- case expression-conditions: Chooses values with CASE, IF, COALESCE and GREATEST.
SELECT SUM(CASE quantity WHEN 1 THEN 5 WHEN 2 THEN 7 WHEN 9 THEN 1 ELSE IF(status > 2, 2, 3) END
    + COALESCE(NULLIF(coupon, 5), 0) + GREATEST(status, quantity, 4)) FROM purchase;

-- case expression-enum-set-bit: Tests ENUM, SET and BIT columns.
SELECT COUNT(*), SUM(BIT_COUNT(bits)) FROM typed WHERE choice IN ('red', 'blue') AND FIND_IN_SET('c', choices);

-- case expression-binary: Encodes and decodes bytes.
SELECT SUM(CRC32(UNHEX(HEX(raw))) % 100 + LENGTH(FROM_BASE64(TO_BASE64(raw))) + LENGTH(INET_NTOA(id))) FROM typed;

-- case expression-hashes: Hashes and encrypts text.
SELECT MAX(SHA2(words, 256)), SUM(LENGTH(AES_ENCRYPT(words, 'key'))) FROM typed WHERE id <= {{ 1000 * scale }};

-- case expression-user-variables: Assigns and reads a user variable for each row.
-- session: SET @total = 0
SELECT COUNT(*) FROM typed WHERE (@total := @total + 1) > 0;

-- case expression-warnings: Raises a warning for each row.
SELECT COUNT(*) FROM typed WHERE words + 0 = 0;
