-- orders.sql
CREATE TABLE orders (id INT PRIMARY KEY, note VARCHAR(40), KEY (note));
INSERT INTO orders SELECT seq, MD5(seq) FROM seq_1_to_20000;
