-- Comparing, sorting and grouping text in the common collations.

{% set collations = [
    ('latin1', 'latin1_swedish_ci', ''),
    ('utf8mb3', 'utf8_general_ci', ''),
    ('general', 'utf8mb4_general_ci', ''),
    ('binary', 'utf8mb4_bin', ''),
    ('unicode', 'utf8mb4_unicode_ci', ''),
    ('0900', 'utf8mb4_0900_ai_ci', 'collations-0900'),
    ('uca1400', 'utf8mb4_uca1400_ai_ci', 'collations-1400'),
] %}
{% for name, collation, needs in collations %}
-- data
-- needs: {{ needs }}
CREATE TABLE text_{{ name }} (id INT PRIMARY KEY, word VARCHAR(40) NOT NULL, KEY (word))
  CHARACTER SET {{ collation.split('_')[0] }} COLLATE {{ collation }};
INSERT INTO text_{{ name }} SELECT id, CONCAT(ELT(1 + id % 3, 'Müller ', 'café ', 'Smith '), code)
  FROM purchase WHERE id <= {{ 2000 * scale }};
ANALYZE TABLE text_{{ name }};

-- case collation-{{ name }}-compare: Looks up and compares text in {{ collation }}.
-- needs: {{ needs }}
SELECT STRAIGHT_JOIN COUNT(*) FROM text_{{ name }} a JOIN text_{{ name }} b ON b.word = a.word
  WHERE a.id <= {{ 1000 * scale }};

-- case collation-{{ name }}-sort: Sorts and groups text in {{ collation }}.
-- needs: {{ needs }}
SELECT LEFT(word, 10) AS head, COUNT(*) FROM text_{{ name }} GROUP BY head ORDER BY head LIMIT 1000, 50;
{% endfor %}

-- case collation-convert: Compares columns of two character sets, which converts each value.
SELECT COUNT(*) FROM text_latin1 a JOIN text_general b ON b.id = a.id WHERE a.word = b.word;

-- case collation-convert-result: Sends latin1 text to a client that uses utf8mb4.
SELECT word FROM text_latin1;
