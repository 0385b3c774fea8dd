-- Long statements and long lists.

-- case long-in-list: Looks up 500 primary keys.
SELECT SUM(amount) FROM purchase WHERE id IN ({{ repeat('#7', 500) }});

-- case long-in-list-huge: Has an IN list of 10,000 values for a secondary index.
SELECT COUNT(*) FROM purchase WHERE customer_id IN ({{ repeat('#3', 10000) }});

-- case long-in-list-text: Has an IN list of 1,500 texts.
SELECT COUNT(*) FROM customer WHERE email IN ({{ repeat("'user#@example.org'", 1500) }});

-- case long-in-list-filter: Tests each row of a scan against a list of 900 values.
SELECT COUNT(*) FROM purchase WHERE coupon IN ({{ repeat('#1', 900) }});

-- case long-in-list-pairs: Looks up 500 pairs of a composite key.
SELECT SUM(price) FROM item WHERE (purchase_id, place) IN ({{ repeat('(#3, 2)', 500) }});

-- case long-not-in-list: Excludes 900 values of an indexed column.
SELECT COUNT(*) FROM product WHERE id NOT IN ({{ repeat('#', 900) }});

-- case long-or-chain: Joins 300 conditions on a composite key with OR.
SELECT COUNT(*) FROM purchase WHERE {{ repeat('(product_id = # AND quantity > 5)', 300, ' OR ') }};

-- case long-and-chain: Joins 400 conditions with AND.
SELECT COUNT(*) FROM region WHERE {{ repeat('id <> #0', 400, ' AND ') }};

-- case long-case: Has a CASE with 500 branches.
SELECT SUM(CASE id {{ repeat('WHEN # THEN #1', 500, ' ') }} END) FROM product WHERE id <= 300;

-- case long-select-list: Has 1,000 expressions in its select list.
SELECT {{ repeat('id + # AS c#', 1000) }} FROM region WHERE id = 1;

-- case long-union: Unites 200 queries.
{{ repeat('SELECT name FROM product WHERE id = #', 200, ' UNION ALL ') }};

-- case long-nesting: Nests functions 100 deep.
SELECT {{ repeat('IF(id = #0, #, ', 100, '') }} 0 {{ repeat(')', 100, '') }} FROM region;

-- case long-literal: Has a literal of 400 kB, with characters to unescape.
SELECT CRC32('{{ repeat("it''s a long text, number #.", 14000, ' ') }}');

-- case long-comment: Has a comment of 100 kB.
SELECT /* {{ repeat('remark number #', 5000) }} */ name FROM region WHERE id = 1;
