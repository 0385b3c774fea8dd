-- Full-text search.

-- data
CREATE TABLE article (id INT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO article SELECT n, CONCAT_WS(' ',
    {% for i in range(12) %}CONCAT('word', {{ random('word' ~ i, 20 if i < 2 else 2000) }}), {% endfor %}'ending')
  FROM numbers WHERE n <= {{ 3000 * scale }};
ALTER TABLE article ADD FULLTEXT KEY (body);
ANALYZE TABLE article;

-- case fulltext-word: Finds the rows that hold a rare word.
SELECT id FROM article WHERE MATCH (body) AGAINST ('word1234');

-- case fulltext-ranked: Takes the rows that best match three common words.
-- compare: count
SELECT id FROM article WHERE MATCH (body) AGAINST ('word3 word7 word11')
  ORDER BY MATCH (body) AGAINST ('word3 word7 word11') DESC LIMIT 10;

-- case fulltext-boolean: Requires one word, forbids another, and completes a third.
SELECT COUNT(*) FROM article WHERE MATCH (body) AGAINST ('+word3 -word7 +word12*' IN BOOLEAN MODE);

-- case fulltext-phrase: Finds two words that stand side by side.
SELECT COUNT(*) FROM article WHERE MATCH (body) AGAINST ('"word3 word7"' IN BOOLEAN MODE);
