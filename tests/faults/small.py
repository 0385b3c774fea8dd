"""The cheapest real work, as a fault's test runs many commands."""

from tests.command import lua, quick


def small(*words):
    """bench's flags for look-ups in a table of one row, with no pilot."""
    script = lua(
        'assert(con:query_row("SELECT a FROM t") == "a row to look for")',
        prepare="""
        con:query("CREATE TABLE t (a TEXT) ENGINE = MyISAM")
        con:query("INSERT INTO t VALUES ('a row to look for')")
        """,
    )
    timing = [] if "--time" in words else ["--time", 0.1]
    return quick("--suite", script, "--engine", "myisam", *timing, *words)


def finished(run):
    """The samples that count."""
    return [sample for sample in run["samples"] if not sample["marks"]]
