-- The tables. Their rows are loaded after the first block.

-- data
CREATE TABLE region (r_regionkey INT PRIMARY KEY, r_name CHAR(25) NOT NULL, r_comment VARCHAR(152) NOT NULL);
CREATE TABLE nation (
    n_nationkey INT PRIMARY KEY, n_name CHAR(25) NOT NULL, n_regionkey INT NOT NULL,
    n_comment VARCHAR(152) NOT NULL);
CREATE TABLE supplier (
    s_suppkey INT PRIMARY KEY, s_name CHAR(25) NOT NULL, s_address VARCHAR(40) NOT NULL,
    s_nationkey INT NOT NULL, s_phone CHAR(15) NOT NULL, s_acctbal DECIMAL(12, 2) NOT NULL,
    s_comment VARCHAR(101) NOT NULL
  ) {{ exact_statistics }};
CREATE TABLE customer (
    c_custkey INT PRIMARY KEY, c_name VARCHAR(25) NOT NULL, c_address VARCHAR(40) NOT NULL,
    c_nationkey INT NOT NULL, c_phone CHAR(15) NOT NULL, c_acctbal DECIMAL(12, 2) NOT NULL,
    c_mktsegment CHAR(10) NOT NULL, c_comment VARCHAR(117) NOT NULL
  ) {{ exact_statistics }};
CREATE TABLE part (
    p_partkey INT PRIMARY KEY, p_name VARCHAR(55) NOT NULL, p_mfgr CHAR(25) NOT NULL,
    p_brand CHAR(10) NOT NULL, p_type VARCHAR(25) NOT NULL, p_size INT NOT NULL,
    p_container CHAR(10) NOT NULL, p_retailprice DECIMAL(12, 2) NOT NULL,
    p_comment VARCHAR(23) NOT NULL
  ) {{ exact_statistics }};
CREATE TABLE partsupp (
    ps_partkey INT NOT NULL, ps_suppkey INT NOT NULL, ps_availqty INT NOT NULL,
    ps_supplycost DECIMAL(12, 2) NOT NULL, ps_comment VARCHAR(199) NOT NULL,
    PRIMARY KEY (ps_partkey, ps_suppkey)
  ) {{ exact_statistics }};
CREATE TABLE orders (
    o_orderkey BIGINT PRIMARY KEY, o_custkey INT NOT NULL, o_orderstatus CHAR(1) NOT NULL,
    o_totalprice DECIMAL(12, 2) NOT NULL, o_orderdate DATE NOT NULL,
    o_orderpriority CHAR(15) NOT NULL, o_clerk CHAR(15) NOT NULL, o_shippriority INT NOT NULL,
    o_comment VARCHAR(79) NOT NULL
  ) {{ exact_statistics }};
CREATE TABLE lineitem (
    l_orderkey BIGINT NOT NULL, l_partkey INT NOT NULL, l_suppkey INT NOT NULL,
    l_linenumber INT NOT NULL, l_quantity DECIMAL(12, 2) NOT NULL,
    l_extendedprice DECIMAL(12, 2) NOT NULL, l_discount DECIMAL(12, 2) NOT NULL,
    l_tax DECIMAL(12, 2) NOT NULL, l_returnflag CHAR(1) NOT NULL, l_linestatus CHAR(1) NOT NULL,
    l_shipdate DATE NOT NULL, l_commitdate DATE NOT NULL, l_receiptdate DATE NOT NULL,
    l_shipinstruct CHAR(25) NOT NULL, l_shipmode CHAR(10) NOT NULL, l_comment VARCHAR(44) NOT NULL,
    PRIMARY KEY (l_orderkey, l_linenumber)
  ) {{ exact_statistics }};

-- data
ALTER TABLE nation ADD KEY (n_regionkey);
ALTER TABLE supplier ADD KEY (s_nationkey);
ALTER TABLE customer ADD KEY (c_nationkey);
ALTER TABLE partsupp ADD KEY (ps_suppkey);
ALTER TABLE orders ADD KEY (o_custkey), ADD KEY (o_orderdate);
ALTER TABLE lineitem ADD KEY (l_partkey, l_suppkey), ADD KEY (l_suppkey), ADD KEY (l_shipdate);
ANALYZE TABLE region, nation, supplier, customer, part, partsupp, orders, lineitem;
