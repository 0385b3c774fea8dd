-- JSON documents.

-- data
-- needs: json
CREATE TABLE documents (id INT PRIMARY KEY, body JSON NOT NULL);
INSERT INTO documents SELECT id, JSON_OBJECT(
    'code', code, 'quantity', quantity, 'tags', JSON_ARRAY(status, 10 + quantity, 100 + product_id),
    'delivery', JSON_OBJECT('note', note, 'region', customer_id % 50))
  FROM purchase WHERE id <= {{ 2000 * scale }};
CREATE TABLE large_document (body JSON NOT NULL);
INSERT INTO large_document SELECT CONCAT('{', GROUP_CONCAT('"key', id, '": "', note, '"' ORDER BY id), '}')
  FROM purchase WHERE id <= 2000;
ANALYZE TABLE documents, large_document;

-- case json-extract: Filters and sums by values inside each document.
-- needs: json
SELECT SUM(JSON_EXTRACT(body, '$.quantity')), MAX(JSON_UNQUOTE(JSON_EXTRACT(body, '$.code')))
  FROM documents WHERE JSON_EXTRACT(body, '$.delivery.region') < 25;

-- case json-search: Looks for a value in each document's array and texts.
-- needs: json
SELECT SUM(JSON_CONTAINS(body, '13', '$.tags')), COUNT(JSON_SEARCH(body, 'one', '%7:00')) FROM documents;

-- case json-modify: Sets and removes members of each document.
-- needs: json
SELECT SUM(JSON_LENGTH(JSON_REMOVE(JSON_SET(body, '$.paid', 1, '$.tags[0]', id), '$.code'))) FROM documents
  WHERE id <= {{ 1000 * scale }};

-- case json-construct: Builds a document from each row, and parses one from text.
-- needs: json
SELECT SUM(JSON_DEPTH(JSON_OBJECT('id', id, 'all', JSON_ARRAY(name, email, credit)))),
    SUM(JSON_VALID(CONCAT('{"name": "', name, '", "ids": [1, 2, ', id, ']}')))
  FROM customer;

-- case json-send: Sends whole documents to the client.
-- needs: json
-- compare: count
SELECT body FROM documents;

-- case json-sort: Sorts documents by a value inside them.
-- needs: json
-- compare: count
SELECT body FROM documents ORDER BY JSON_UNQUOTE(JSON_EXTRACT(body, '$.code')) LIMIT 100;

-- case json-large-document: Reads one member of a document that has 2,000.
-- needs: json
SELECT JSON_UNQUOTE(JSON_EXTRACT(body, '$.key1500')) FROM large_document;

-- case json-aggregate: Collects each group's rows into an array.
-- needs: json-aggregates
SELECT region_id, JSON_LENGTH(JSON_ARRAYAGG(name)) FROM customer GROUP BY region_id;

-- case json-table: Turns each document's array into rows.
-- needs: json-table
SELECT SUM(t.tag) FROM documents d, JSON_TABLE(d.body, '$.tags[*]' COLUMNS (tag INT PATH '$')) t
  WHERE d.id <= {{ 1000 * scale }};

-- data
-- needs: multi-valued-indexes innodb
CREATE TABLE tagged (id INT PRIMARY KEY, body JSON NOT NULL, KEY ((CAST(body -> '$.tags' AS UNSIGNED ARRAY))));
INSERT INTO tagged SELECT * FROM documents;
ANALYZE TABLE tagged;

-- case json-multi-valued-index: Finds documents by an index on the members of an array.
-- needs: multi-valued-indexes innodb
SELECT COUNT(*) FROM tagged WHERE 13 MEMBER OF (body -> '$.tags');
