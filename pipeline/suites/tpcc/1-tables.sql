-- The tables and their first rows. Here `scale` is the number of warehouses.

{% macro words(seed, least, most, of) -%}
{{ text(seed, least ~ ' + ' ~ random(seed ~ ' length', most - least + 1, of), of) }}
{%- endmacro %}
{% macro address(of) -%}
{{ words('street 1', 10, 20, of) }}, {{ words('street 2', 10, 20, of) }}, {{ words('city', 10, 20, of) }},
    {{ text('state', 2, of) }}, CONCAT(LPAD({{ random('zip', 10000, of) }}, 4, '0'), '11111')
{%- endmacro %}
{% macro address_columns(of) -%}
{{ of }}_street_1 VARCHAR(20) NOT NULL, {{ of }}_street_2 VARCHAR(20) NOT NULL, {{ of }}_city VARCHAR(20) NOT NULL,
    {{ of }}_state CHAR(2) NOT NULL, {{ of }}_zip CHAR(9) NOT NULL
{%- endmacro %}
{% macro maybe_original(of) -%}
INSERT({{ words('data', 26, 50, of) }}, 9, 8, IF({{ random('original', 10, of) }} = 0, 'ORIGINAL', 'ordinary'))
{%- endmacro %}
{% set syllables = "'BAR', 'OUGHT', 'ABLE', 'PRI', 'PRES', 'ESE', 'ANTI', 'CALLY', 'ATION', 'EING'" %}
{% set loaded = "'2020-01-01 00:00:00'" %}

-- data
{{ numbers(100000) }};
CREATE TABLE warehouse (
    w_id SMALLINT PRIMARY KEY, w_name VARCHAR(10) NOT NULL, {{ address_columns('w') }},
    w_tax DECIMAL(4, 4) NOT NULL, w_ytd DECIMAL(14, 2) NOT NULL);
CREATE TABLE district (
    d_w_id SMALLINT, d_id TINYINT, d_name VARCHAR(10) NOT NULL, {{ address_columns('d') }},
    d_tax DECIMAL(4, 4) NOT NULL, d_ytd DECIMAL(14, 2) NOT NULL, d_next_o_id INT NOT NULL,
    PRIMARY KEY (d_w_id, d_id));
CREATE TABLE customer (
    c_w_id SMALLINT, c_d_id TINYINT, c_id INT, c_first VARCHAR(16) NOT NULL, c_middle CHAR(2) NOT NULL,
    c_last VARCHAR(16) NOT NULL, {{ address_columns('c') }}, c_phone CHAR(16) NOT NULL,
    c_since DATETIME NOT NULL, c_credit CHAR(2) NOT NULL, c_credit_lim DECIMAL(12, 2) NOT NULL,
    c_discount DECIMAL(4, 4) NOT NULL, c_balance DECIMAL(14, 2) NOT NULL,
    c_ytd_payment DECIMAL(14, 2) NOT NULL, c_payment_cnt INT NOT NULL, c_delivery_cnt INT NOT NULL,
    c_data VARCHAR(500) NOT NULL,
    PRIMARY KEY (c_w_id, c_d_id, c_id), KEY by_name (c_w_id, c_d_id, c_last, c_first));
CREATE TABLE history (
    h_id BIGINT AUTO_INCREMENT PRIMARY KEY, h_c_w_id SMALLINT NOT NULL, h_c_d_id TINYINT NOT NULL,
    h_c_id INT NOT NULL, h_w_id SMALLINT NOT NULL, h_d_id TINYINT NOT NULL, h_date DATETIME NOT NULL,
    h_amount DECIMAL(6, 2) NOT NULL, h_data VARCHAR(24) NOT NULL);
CREATE TABLE orders (
    o_w_id SMALLINT, o_d_id TINYINT, o_id INT, o_c_id INT NOT NULL, o_entry_d DATETIME NOT NULL,
    o_carrier_id TINYINT, o_ol_cnt TINYINT NOT NULL, o_all_local TINYINT NOT NULL,
    PRIMARY KEY (o_w_id, o_d_id, o_id), KEY by_customer (o_w_id, o_d_id, o_c_id, o_id));
CREATE TABLE new_order (no_w_id SMALLINT, no_d_id TINYINT, no_o_id INT, PRIMARY KEY (no_w_id, no_d_id, no_o_id));
CREATE TABLE order_line (
    ol_w_id SMALLINT, ol_d_id TINYINT, ol_o_id INT, ol_number TINYINT, ol_i_id INT NOT NULL,
    ol_supply_w_id SMALLINT NOT NULL, ol_delivery_d DATETIME, ol_quantity TINYINT NOT NULL,
    ol_amount DECIMAL(6, 2) NOT NULL, ol_dist_info CHAR(24) NOT NULL,
    PRIMARY KEY (ol_w_id, ol_d_id, ol_o_id, ol_number));
CREATE TABLE item (
    i_id INT PRIMARY KEY, i_im_id INT NOT NULL, i_name VARCHAR(24) NOT NULL,
    i_price DECIMAL(5, 2) NOT NULL, i_data VARCHAR(50) NOT NULL);
CREATE TABLE stock (
    s_w_id SMALLINT, s_i_id INT, s_quantity SMALLINT NOT NULL, {{ repeat('s_dist_# CHAR(24) NOT NULL', 10) }},
    s_ytd INT NOT NULL, s_order_cnt INT NOT NULL, s_remote_cnt INT NOT NULL, s_data VARCHAR(50) NOT NULL,
    PRIMARY KEY (s_w_id, s_i_id));

INSERT INTO item SELECT n, 1 + {{ random('image', 10000) }}, {{ words('name', 14, 24, 'n') }},
    1 + {{ random('price', 9901) }} / 100, {{ maybe_original('n') }}
  FROM numbers;
INSERT INTO warehouse SELECT n, {{ words('name', 6, 10, 'n') }}, {{ address('n') }}, {{ random('tax', 2001) }} / 10000, 300000
  FROM numbers WHERE n <= {{ scale }};
INSERT INTO district SELECT w_id, n, {{ words('name', 6, 10, 'w_id, n') }}, {{ address('w_id, n') }},
    {{ random('tax', 2001, 'w_id, n') }} / 10000, 30000, 3001
  FROM warehouse JOIN numbers ON n <= 10;

-- The first 1,000 customers of a district have one last name each, and the others skewed ones.
CREATE TABLE last_names (id INT PRIMARY KEY, last_name VARCHAR(16) NOT NULL);
INSERT INTO last_names SELECT n, CONCAT({% for place in (100, 10, 1) %}ELT(1 + k DIV {{ place }} % 10, {{ syllables }}), {% endfor %}'')
  FROM (SELECT n, IF(n <= 1000, n - 1, (({{ random('a', 256) }} | {{ random('b', 1000) }}) + 157) % 1000) AS k
    FROM numbers WHERE n <= 3000) drawn;
-- Each customer has placed one order.
CREATE TABLE shuffled (id INT AUTO_INCREMENT PRIMARY KEY, customer_id INT NOT NULL);
INSERT INTO shuffled (customer_id) SELECT n FROM numbers WHERE n <= 3000 ORDER BY {{ text('order', 16) }};

{% for w in range(1, scale + 1) %}
{% set of = w ~ ', n' %}
INSERT INTO stock SELECT {{ w }}, n, 10 + {{ random('quantity', 91, of) }},
    {% for d in range(10) %}{{ text('district ' ~ d, 24, of) }}, {% endfor %}0, 0, 0, {{ maybe_original(of) }}
  FROM numbers;
{% set of = 'd_w_id, d_id, id' %}
INSERT INTO customer SELECT STRAIGHT_JOIN d_w_id, d_id, id, {{ words('first', 8, 16, of) }}, 'OE', last_name, {{ address(of) }},
    LPAD({{ random('phone', 4000000000, of) }}, 16, '5'), {{ loaded }}, IF({{ random('credit', 10, of) }} = 0, 'BC', 'GC'),
    50000, {{ random('discount', 5001, of) }} / 10000, -10, 10, 1, 0, {{ words('data', 300, 500, of) }}
  FROM district JOIN last_names WHERE d_w_id = {{ w }} ORDER BY d_id, id;
INSERT INTO history SELECT NULL, c_w_id, c_d_id, c_id, c_w_id, c_d_id, {{ loaded }}, 10,
    {{ words('history', 12, 24, 'c_w_id, c_d_id, c_id') }}
  FROM customer WHERE c_w_id = {{ w }};
INSERT INTO orders SELECT STRAIGHT_JOIN d_w_id, d_id, id, 1 + (customer_id + 271 * (d_w_id + 10 * d_id)) % 3000, {{ loaded }},
    IF(id <= 2100, 1 + {{ random('carrier', 10, of) }}, NULL), 5 + {{ random('lines', 11, of) }}, 1
  FROM district JOIN shuffled WHERE d_w_id = {{ w }} ORDER BY d_id, id;
INSERT INTO new_order SELECT o_w_id, o_d_id, o_id FROM orders WHERE o_w_id = {{ w }} AND o_id > 2100;
{% set of = 'o_w_id, o_d_id, o_id, n' %}
INSERT INTO order_line SELECT o_w_id, o_d_id, o_id, n, 1 + {{ random('item', 100000, of) }}, o_w_id,
    IF(o_id <= 2100, o_entry_d, NULL), 5, IF(o_id <= 2100, 0, (1 + {{ random('amount', 999999, of) }}) / 100),
    {{ text('line', 24, of) }}
  FROM orders JOIN numbers ON n <= 15 AND n <= o_ol_cnt WHERE o_w_id = {{ w }} ORDER BY o_d_id, o_id, n;
{% endfor %}
DROP TABLE numbers, last_names, shuffled;
ANALYZE TABLE warehouse, district, customer, history, orders, new_order, order_line, item, stock;
