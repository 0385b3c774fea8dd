-- The information schema, and SHOW.

{% set shop = "table_schema = DATABASE() AND table_name IN ('customer', 'product', 'purchase', 'item')" %}
-- case metadata-tables: Lists the tables of the database with their sizes, to keep four.
SELECT table_name, data_length > 0 FROM information_schema.tables WHERE {{ shop }};

-- case metadata-table-exists: Asks whether one table exists.
SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name = 'purchase';

-- case metadata-columns: Lists the columns of a table that has 500.
SELECT column_name, data_type, is_nullable FROM information_schema.columns
  WHERE table_schema = DATABASE() AND table_name = 'many_columns';

-- case metadata-find-column: Looks for a column in every table of the database.
SELECT table_name FROM information_schema.columns WHERE table_schema = DATABASE() AND column_name = 'email';

-- case metadata-indexes: Lists the indexes of four tables.
SELECT table_name, index_name, seq_in_index, column_name FROM information_schema.statistics WHERE {{ shop }};

-- case metadata-constraints: Joins a table's constraints to their columns, as an ORM does.
SELECT c.constraint_type, k.column_name FROM information_schema.table_constraints c
  JOIN information_schema.key_column_usage k USING (constraint_name, table_schema, table_name)
  WHERE c.table_schema = DATABASE() AND k.table_schema = DATABASE()
    AND c.table_name = 'customer' AND k.table_name = 'customer';

-- case metadata-routines: Lists the stored routines of the database.
SELECT routine_name, routine_type FROM information_schema.routines WHERE routine_schema = DATABASE();

-- case metadata-show-tables: Lists tables with SHOW TABLES.
SHOW TABLES LIKE 'layer%';

-- case metadata-show-columns: Describes a table with SHOW FULL COLUMNS.
-- compare: count
SHOW FULL COLUMNS FROM purchase;

-- case metadata-show-index: Lists a table's indexes with their statistics.
-- compare: count
SHOW INDEX FROM many_indexes;

-- case metadata-show-create: Prints a table's definition.
-- compare: count
SHOW CREATE TABLE many_indexes;

-- case metadata-show-variables: Reads a variable with SHOW VARIABLES.
SHOW VARIABLES LIKE 'autocommit';

-- case metadata-show-status: Reads a counter with SHOW GLOBAL STATUS.
-- compare: count
SHOW GLOBAL STATUS LIKE 'Uptime';
