-- Unions and other operations on sets.

-- case union-all: Sends the rows of two queries, one after the other.
SELECT id, name FROM customer UNION ALL SELECT id, name FROM product;

-- case union-distinct: Removes the duplicates from two large results.
SELECT COUNT(*) FROM (SELECT customer_id FROM purchase UNION SELECT coupon FROM purchase) u;

-- case union-small: Unites two rows, so that its temporary table is most of the work.
SELECT name FROM customer WHERE id = 5 UNION SELECT name FROM product WHERE id = 5;

-- case union-order-limit: Takes the first rows of a union of limited queries.
(SELECT id, placed FROM purchase WHERE status = 1 ORDER BY placed, id LIMIT 100)
  UNION ALL (SELECT id, placed FROM purchase WHERE status = 3 ORDER BY placed, id LIMIT 100)
  ORDER BY placed, id LIMIT 100;

-- case union-early-limit: Wants only ten rows of a large union.
SELECT COUNT(*) FROM (SELECT id FROM purchase UNION ALL SELECT purchase_id FROM item LIMIT 10) u;

-- case union-intersect: Finds the values that two results share.
-- needs: intersect
SELECT customer_id FROM purchase INTERSECT SELECT product_id FROM item WHERE purchase_id < 1000;

-- case union-except: Finds the values that only the first result has.
-- needs: intersect
SELECT id FROM customer EXCEPT SELECT coupon FROM purchase;
