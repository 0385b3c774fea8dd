-- The queries. Each has fixed values, and an order without ties, so that its result can be compared.

{% set net = 'l_extendedprice * (1 - l_discount)' %}
{% macro during(column, start, months) -%}
{{ column }} >= DATE '{{ start }}' AND {{ column }} < DATE '{{ start }}' + INTERVAL {{ months }} MONTH
{%- endmacro %}

-- case q1: Totals the shipped line items by their return flag and status.
SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice), SUM({{ net }}),
    SUM({{ net }} * (1 + l_tax)), AVG(l_quantity), AVG(l_extendedprice), AVG(l_discount), COUNT(*)
  FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
  GROUP BY l_returnflag, l_linestatus ORDER BY l_returnflag, l_linestatus;

-- case q2: Finds Europe's cheapest supplier of each brass part of one size.
{% set in_europe = "JOIN supplier ON s_suppkey = ps_suppkey JOIN nation ON n_nationkey = s_nationkey
  JOIN region ON r_regionkey = n_regionkey AND r_name = 'EUROPE'" %}
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
  FROM part JOIN partsupp ON ps_partkey = p_partkey {{ in_europe }}
  WHERE p_size = 15 AND p_type LIKE '%BRASS'
    AND ps_supplycost = (SELECT MIN(ps_supplycost) FROM partsupp {{ in_europe }} WHERE ps_partkey = p_partkey)
  ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100;

-- case q3: Finds the ten most valuable orders that were not yet shipped on a day.
SELECT o_orderkey, SUM({{ net }}) AS waiting, o_orderdate, o_shippriority
  FROM customer JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
  WHERE c_mktsegment = 'BUILDING' AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
  GROUP BY o_orderkey, o_orderdate, o_shippriority ORDER BY waiting DESC, o_orderdate, o_orderkey LIMIT 10;

-- case q4: Counts a quarter's orders that had a late item, by priority.
SELECT o_orderpriority, COUNT(*) FROM orders
  WHERE {{ during('o_orderdate', '1993-07-01', 3) }}
    AND EXISTS (SELECT 1 FROM lineitem WHERE l_orderkey = o_orderkey AND l_receiptdate > l_commitdate)
  GROUP BY o_orderpriority ORDER BY o_orderpriority;

-- case q5: Sums each Asian nation's sales in which customer and supplier were both local.
SELECT n_name, SUM({{ net }}) AS sold
  FROM region JOIN nation ON n_regionkey = r_regionkey JOIN customer ON c_nationkey = n_nationkey
  JOIN orders ON o_custkey = c_custkey JOIN lineitem ON l_orderkey = o_orderkey
  JOIN supplier ON s_suppkey = l_suppkey AND s_nationkey = c_nationkey
  WHERE r_name = 'ASIA' AND {{ during('o_orderdate', '1994-01-01', 12) }}
  GROUP BY n_name ORDER BY sold DESC, n_name;

-- case q6: Sums what a year's discounts of about 6% on small quantities cost.
SELECT SUM(l_discount * l_extendedprice) FROM lineitem
  WHERE {{ during('l_shipdate', '1994-01-01', 12) }} AND l_quantity < 24 AND l_discount BETWEEN 0.05 AND 0.07;

-- case q7: Sums the trade between two nations, by direction and year.
SELECT seller.n_name AS exporter, buyer.n_name AS importer, YEAR(l_shipdate) AS shipped, SUM({{ net }})
  FROM lineitem JOIN supplier ON s_suppkey = l_suppkey JOIN nation seller ON seller.n_nationkey = s_nationkey
  JOIN orders ON o_orderkey = l_orderkey JOIN customer ON c_custkey = o_custkey
  JOIN nation buyer ON buyer.n_nationkey = c_nationkey
  WHERE {{ during('l_shipdate', '1995-01-01', 24) }}
    AND (seller.n_name = 'FRANCE' AND buyer.n_name = 'GERMANY' OR seller.n_name = 'GERMANY' AND buyer.n_name = 'FRANCE')
  GROUP BY exporter, importer, shipped ORDER BY exporter, importer, shipped;

-- case q8: Gives one nation's share of a region's market for one type of part, by year.
SELECT YEAR(o_orderdate) AS ordered, ROUND(SUM(IF(seller.n_name = 'BRAZIL', {{ net }}, 0)) / SUM({{ net }}), 6)
  FROM part JOIN lineitem ON l_partkey = p_partkey JOIN orders ON o_orderkey = l_orderkey
  JOIN customer ON c_custkey = o_custkey JOIN nation buyer ON buyer.n_nationkey = c_nationkey
  JOIN region ON r_regionkey = buyer.n_regionkey
  JOIN supplier ON s_suppkey = l_suppkey JOIN nation seller ON seller.n_nationkey = s_nationkey
  WHERE p_type = 'ECONOMY ANODIZED STEEL' AND r_name = 'AMERICA' AND {{ during('o_orderdate', '1995-01-01', 24) }}
  GROUP BY ordered ORDER BY ordered;

-- case q9: Sums the profit on green parts, by the supplier's nation and the year.
SELECT n_name, YEAR(o_orderdate) AS ordered, SUM({{ net }} - l_quantity * ps_supplycost)
  FROM part JOIN partsupp ON ps_partkey = p_partkey
  JOIN lineitem ON l_partkey = ps_partkey AND l_suppkey = ps_suppkey JOIN orders ON o_orderkey = l_orderkey
  JOIN supplier ON s_suppkey = l_suppkey JOIN nation ON n_nationkey = s_nationkey
  WHERE p_name LIKE '%green%' GROUP BY n_name, ordered ORDER BY n_name, ordered DESC;

-- case q10: Finds the twenty customers who returned the most in a quarter.
SELECT c_custkey, c_name, SUM({{ net }}) AS lost, c_acctbal, n_name, c_address, c_phone, c_comment
  FROM orders JOIN lineitem ON l_orderkey = o_orderkey JOIN customer ON c_custkey = o_custkey
  JOIN nation ON n_nationkey = c_nationkey
  WHERE l_returnflag = 'R' AND {{ during('o_orderdate', '1993-10-01', 3) }}
  GROUP BY c_custkey, c_name, c_acctbal, n_name, c_address, c_phone, c_comment
  ORDER BY lost DESC, c_custkey LIMIT 20;

-- case q11: Finds the parts that make up much of the value of one nation's stock.
{% set german_stock = "FROM nation JOIN supplier ON s_nationkey = n_nationkey
  JOIN partsupp ON ps_suppkey = s_suppkey WHERE n_name = 'GERMANY'" %}
SELECT ps_partkey, SUM(ps_availqty * ps_supplycost) AS worth {{ german_stock }} GROUP BY ps_partkey
  HAVING worth > (SELECT SUM(ps_availqty * ps_supplycost) * {{ '%.10f' % (0.0001 / scale) }} {{ german_stock }})
  ORDER BY worth DESC, ps_partkey;

-- case q12: Counts a year's late items by their mode of shipping, for urgent orders and others.
SELECT l_shipmode, SUM(o_orderpriority IN ('1-URGENT', '2-HIGH')), SUM(o_orderpriority NOT IN ('1-URGENT', '2-HIGH'))
  FROM lineitem JOIN orders ON o_orderkey = l_orderkey
  WHERE l_shipmode IN ('MAIL', 'SHIP') AND l_shipdate < l_commitdate AND l_commitdate < l_receiptdate
    AND {{ during('l_receiptdate', '1994-01-01', 12) }}
  GROUP BY l_shipmode ORDER BY l_shipmode;

-- case q13: Counts the customers by how many ordinary orders they placed.
SELECT placed, COUNT(*) AS customers FROM (
    SELECT COUNT(o_orderkey) AS placed FROM customer
    LEFT JOIN orders ON o_custkey = c_custkey AND o_comment NOT LIKE '%special%requests%' GROUP BY c_custkey) each_customer
  GROUP BY placed ORDER BY customers DESC, placed DESC;

-- case q14: Gives the share of a month's sales that came from promoted parts.
SELECT ROUND(100 * SUM(IF(p_type LIKE 'PROMO%', {{ net }}, 0)) / SUM({{ net }}), 4)
  FROM lineitem JOIN part ON p_partkey = l_partkey WHERE {{ during('l_shipdate', '1995-09-01', 1) }};

-- case q15: Finds the supplier who sold the most in a quarter.
{% set sales = '(SELECT l_suppkey, SUM(' ~ net ~ ') AS sold FROM lineitem WHERE '
  ~ during('l_shipdate', '1996-01-01', 3) ~ ' GROUP BY l_suppkey)' %}
SELECT s_suppkey, s_name, s_address, s_phone, sold FROM {{ sales }} own JOIN supplier ON s_suppkey = l_suppkey
  WHERE sold = (SELECT MAX(sold) FROM {{ sales }} everyone) ORDER BY s_suppkey;

-- case q16: Counts the suppliers without complaints who offer parts of eight sizes.
SELECT p_brand, p_type, p_size, COUNT(DISTINCT ps_suppkey) AS suppliers
  FROM part JOIN partsupp ON ps_partkey = p_partkey
  WHERE p_size IN (3, 9, 14, 19, 23, 36, 45, 49) AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
    AND ps_suppkey NOT IN (SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
  GROUP BY p_brand, p_type, p_size ORDER BY suppliers DESC, p_brand, p_type, p_size;

-- case q17: Gives the yearly sales from unusually small orders of some parts.
SELECT ROUND(SUM(own.l_extendedprice) / 7, 2) FROM part JOIN lineitem own ON own.l_partkey = p_partkey
  WHERE p_brand = 'Brand#23' AND p_container = 'MED BOX'
    AND own.l_quantity < (SELECT AVG(usual.l_quantity) * 0.2 FROM lineitem usual WHERE usual.l_partkey = p_partkey);

-- case q18: Lists the orders of very large quantities, with their customers.
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, SUM(l_quantity)
  FROM orders JOIN customer ON c_custkey = o_custkey JOIN lineitem ON l_orderkey = o_orderkey
  WHERE o_orderkey IN (SELECT l_orderkey FROM lineitem GROUP BY l_orderkey HAVING SUM(l_quantity) > 300)
  GROUP BY o_orderkey, c_name, c_custkey, o_orderdate, o_totalprice
  ORDER BY o_totalprice DESC, o_orderdate, o_orderkey LIMIT 100;

-- case q19: Sums the sales of three kinds of part that were flown and delivered in person.
SELECT SUM({{ net }}) FROM lineitem, part WHERE
  {% for brand, size, boxes, least, largest in [
    (12, 'SM', ['CASE', 'BOX', 'PACK', 'PKG'], 1, 5),
    (23, 'MED', ['BAG', 'BOX', 'PACK', 'PKG'], 10, 10),
    (34, 'LG', ['CASE', 'BOX', 'PACK', 'PKG'], 20, 15)] %}
  {{ '' if loop.first else 'OR' }} p_partkey = l_partkey AND p_brand = 'Brand#{{ brand }}'
    AND p_container IN ({% for box in boxes %}{{ '' if loop.first else ', ' }}'{{ size }} {{ box }}'{% endfor %})
    AND p_size BETWEEN 1 AND {{ largest }} AND l_quantity BETWEEN {{ least }} AND {{ least + 10 }}
    AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
  {% endfor %};

-- case q20: Finds one nation's suppliers who have a surplus of some parts.
SELECT s_name, s_address FROM nation JOIN supplier ON s_nationkey = n_nationkey
  WHERE n_name = 'CANADA' AND s_suppkey IN (
    SELECT ps_suppkey FROM partsupp
    WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
      AND ps_availqty > (
        SELECT SUM(l_quantity) * 0.5 FROM lineitem
        WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey AND {{ during('l_shipdate', '1994-01-01', 12) }}))
  ORDER BY s_name;

-- case q21: Finds the suppliers who alone were late in orders that they shared with others.
{% set others = 'SELECT 1 FROM lineitem other WHERE other.l_orderkey = own.l_orderkey AND other.l_suppkey <> own.l_suppkey' %}
SELECT s_name, COUNT(*) AS late
  FROM nation JOIN supplier ON s_nationkey = n_nationkey JOIN lineitem own ON own.l_suppkey = s_suppkey
  JOIN orders ON o_orderkey = own.l_orderkey
  WHERE n_name = 'SAUDI ARABIA' AND o_orderstatus = 'F' AND own.l_receiptdate > own.l_commitdate
    AND EXISTS ({{ others }}) AND NOT EXISTS ({{ others }} AND other.l_receiptdate > other.l_commitdate)
  GROUP BY s_name ORDER BY late DESC, s_name LIMIT 100;

-- case q22: Counts the well-off customers of seven countries who have never ordered.
{% set there = "LEFT(c_phone, 2) IN ('13', '17', '18', '23', '29', '30', '31')" %}
SELECT LEFT(c_phone, 2) AS country, COUNT(*), SUM(c_acctbal) FROM customer
  WHERE {{ there }} AND c_acctbal > (SELECT AVG(c_acctbal) FROM customer WHERE c_acctbal > 0 AND {{ there }})
    AND NOT EXISTS (SELECT 1 FROM orders WHERE o_custkey = c_custkey)
  GROUP BY country ORDER BY country;
