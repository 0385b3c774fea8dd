"""An installation and a template in; a running private mysqld out."""
