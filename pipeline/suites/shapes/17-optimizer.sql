-- Statements that take longer to plan than to run.

-- data
CREATE TABLE many_indexes (id INT PRIMARY KEY, {{ repeat('c# INT NOT NULL', 20) }}, kind INT NOT NULL,
    {{ repeat('KEY (c#, kind), KEY (kind, c#)', 20) }}) {{ exact_statistics }};
INSERT INTO many_indexes SELECT n, {{ repeat('(n * #7) % 997', 20) }}, n % 5 FROM numbers WHERE n <= 1000;
ANALYZE TABLE many_indexes;

-- case optimizer-join-chain: Orders a chain of twelve tables.
SELECT COUNT(*) FROM region t0
  {% for i in range(1, 12) %} JOIN region t{{ i }} ON t{{ i }}.id = t{{ i - 1 }}.id + 1{% endfor %}
  WHERE t0.name = 'region 7';

-- case optimizer-join-star: Orders eight tables that all join on one key.
SELECT COUNT(*) FROM product t0 {{ repeat('JOIN product t# ON t#.id = t0.id', 7, ' ') }} WHERE t0.id < 4;

-- case optimizer-join-outer: Plans forty outer joins.
SELECT {{ repeat('t#.name', 40) }} FROM purchase p
  {{ repeat('LEFT JOIN product t# ON t#.id = p.product_id + #', 40, ' ') }} WHERE p.id BETWEEN 10 AND 11;

-- case optimizer-semijoins: Chooses a strategy for each of five subqueries.
SELECT COUNT(*) FROM customer c WHERE c.id < 4
  {{ repeat('AND c.id IN (SELECT customer_id FROM purchase WHERE quantity >= # - 4)', 5, ' ') }};

-- case optimizer-many-indexes: Chooses among forty indexes that all fit.
SELECT COUNT(*) FROM many_indexes WHERE kind = 2 AND c1 < 30 AND {{ repeat('c# > 3', 20, ' AND ') }};

-- case optimizer-index-dives: Estimates 150 ranges by looking into the index.
SELECT 1 FROM purchase WHERE customer_id IN ({{ repeat('#1', 150) }}) LIMIT 1;

-- case optimizer-range-product: Multiplies two IN lists into 2,000 ranges.
SELECT 1 FROM purchase WHERE product_id IN ({{ repeat('#', 200) }}) AND quantity IN ({{ repeat('#', 10) }}) LIMIT 1;

-- case optimizer-index-merge: Weighs the ways to merge indexes for nested AND and OR.
SELECT COUNT(*) FROM many_indexes WHERE {{ repeat('(c# = 5 OR c1# = 7 OR id = 0)', 8, ' AND ') }} OR c20 = 11;

-- case optimizer-constants: Propagates constants through equalities, and finds that no row can match.
SELECT COUNT(*) FROM many_indexes WHERE {{ repeat('c# = c1#', 9, ' AND ') }} AND c1 = 5 AND c11 > 9;

-- case optimizer-derived-nested: Merges thirty derived tables, one inside the other.
SELECT name FROM {{ repeat('(SELECT * FROM', 30, ' ') }} product {{ repeat('WHERE id > -#) d#', 30, ' ') }} WHERE id = 5;

-- case optimizer-many-subqueries: Prepares 100 subqueries that each run once.
SELECT {{ repeat('(SELECT name FROM product WHERE id = r.id + #)', 100) }} FROM region r WHERE r.id = 1;

-- case optimizer-full-group-by: Checks a long select list against a long GROUP BY.
-- session: SET sql_mode = 'ONLY_FULL_GROUP_BY'
SELECT {{ repeat('c#', 60) }}, {{ repeat('MAX(c1#)', 99) }} FROM many_columns WHERE id = 3 GROUP BY {{ repeat('c#', 60) }};

-- case optimizer-explain: Explains a join of four tables.
-- compare: count
EXPLAIN FORMAT = JSON SELECT c.name FROM purchase p JOIN customer c ON c.id = p.customer_id
  JOIN item i ON i.purchase_id = p.id JOIN product d ON d.id = i.product_id WHERE d.category = 3;
