-- The consistency conditions. Each query counts the places where its condition does not hold. Those
-- that read order lines leave out each district's first 2,100 orders, which no transaction changes.

{% set of_district = 'o_w_id = d_w_id AND o_d_id = d_id' %}
{% set new_of_district = 'FROM new_order WHERE no_w_id = d_w_id AND no_d_id = d_id' %}
{% set of_order = 'ol_w_id = o_w_id AND ol_d_id = o_d_id AND ol_o_id = o_id' %}

-- case warehouse-sales: A warehouse's sales are the sum of its districts'.
SELECT COUNT(*) FROM warehouse WHERE NOT w_ytd <=> (SELECT SUM(d_ytd) FROM district WHERE d_w_id = w_id);

-- case next-order: A district's next order follows its last one, and its last undelivered one.
SELECT COUNT(*) FROM district
  WHERE NOT d_next_o_id - 1 <=> (SELECT MAX(o_id) FROM orders WHERE {{ of_district }})
    OR d_next_o_id - 1 <> (SELECT MAX(no_o_id) {{ new_of_district }});

-- case no-gaps: A district's undelivered orders have no gaps.
SELECT COUNT(*) FROM district WHERE (SELECT MAX(no_o_id) - MIN(no_o_id) + 1 - COUNT(*) {{ new_of_district }}) <> 0;

-- case carriers: An order has no carrier exactly while it is undelivered.
SELECT COUNT(*) FROM orders LEFT JOIN new_order ON no_w_id = o_w_id AND no_d_id = o_d_id AND no_o_id = o_id
  WHERE (o_carrier_id IS NULL) <> (no_o_id IS NOT NULL);

-- case lines: An order has as many lines as it says, and they are delivered when it is.
SELECT COUNT(*) FROM (
    SELECT 1 FROM (
      SELECT ol_w_id AS w, ol_d_id AS d, ol_o_id AS o, COUNT(*) AS total, COUNT(ol_delivery_d) AS delivered
        FROM order_line WHERE ol_o_id > 2100 GROUP BY ol_w_id, ol_d_id, ol_o_id
      UNION ALL SELECT o_w_id, o_d_id, o_id, -o_ol_cnt, IF(o_carrier_id IS NULL, 0, -o_ol_cnt)
        FROM orders WHERE o_id > 2100) counts
    GROUP BY w, d, o HAVING SUM(total) <> 0 OR SUM(delivered) <> 0) broken;

-- case payments: A district's sales are the sum of the payments to it.
SELECT COUNT(*) FROM district
  LEFT JOIN (SELECT h_w_id, h_d_id, SUM(h_amount) AS paid FROM history GROUP BY h_w_id, h_d_id) h
  ON h_w_id = d_w_id AND h_d_id = d_id WHERE NOT d_ytd <=> paid;

-- case deliveries: A district's orders are its first 2,100, its deliveries and its undelivered ones.
SELECT COUNT(*) FROM district
  WHERE (SELECT COUNT(*) FROM orders WHERE {{ of_district }}) <> 2100 + (SELECT COUNT(*) {{ new_of_district }})
    + (SELECT SUM(c_delivery_cnt) FROM customer WHERE c_w_id = d_w_id AND c_d_id = d_id);

-- case balances: A customer's balance is what was delivered to them, less what they paid.
SELECT COUNT(*) FROM (
    SELECT 1 FROM (
      SELECT c_w_id AS w, c_d_id AS d, c_id AS c, c_balance AS balance, c_ytd_payment AS paid FROM customer
      UNION ALL SELECT h_c_w_id, h_c_d_id, h_c_id, h_amount, -h_amount FROM history
      UNION ALL SELECT STRAIGHT_JOIN o_w_id, o_d_id, o_c_id, -ol_amount, 0 FROM orders JOIN order_line ON {{ of_order }}
        WHERE o_id > 2100 AND o_carrier_id IS NOT NULL) amounts
    GROUP BY w, d, c HAVING SUM(balance) <> 0 OR SUM(paid) <> 0) broken;
