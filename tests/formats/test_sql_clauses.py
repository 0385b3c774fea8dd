import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.sql_clauses import Statement
from pipeline.formats.sql_hints import Hint, hinted
from pipeline.formats.sql_shrinking import smaller

JOINED = (
    b"SELECT a.x, LEFT(b.y, 2) FROM shop.`Orders` AS a USE INDEX FOR JOIN (k) "
    b"LEFT OUTER JOIN b ON b.id = a.b AND b.z = 'on, from' , (SELECT 1 FROM c) d "
    b"WHERE a.x BETWEEN -1 AND 5 AND b.y NOT IN ('p', 'q') AND 7 < a.w ORDER BY a.x, b.y LIMIT 3"
)


def test_the_tables_are_found_with_their_aliases_hints_and_conditions():
    s = Statement(JOINED)
    assert [(each.table, each.alias) for each in s.sources] == [
        *(("orders", "a"), ("b", "b"), ("", "d"), ("c", "c"))
    ]
    assert s.text(s.sources[0].hints) == b"USE INDEX FOR JOIN (k)"
    assert s.text(s.sources[1].condition) == b"ON b.id = a.b AND b.z = 'on, from'"
    assert list(s.queries[0].clauses) == ["select", "from", "where", "order", "limit"]


def test_each_literal_goes_with_the_column_that_it_is_compared_with():
    s = Statement(JOINED)
    own = [
        (c.column.column, c.operator, [*map(s.text, c.values)]) for c in s.comparisons if c.values
    ]
    assert own == [
        ("z", "=", [b"'on, from'"]),
        ("x", "between", [b"-1", b"5"]),
        ("y", "in", [b"'p'", b"'q'"]),
        ("w", ">", [b"7"]),
    ]
    inner = Statement(b"SELECT 1 FROM t WHERE k IN (SELECT k FROM u WHERE k = 2)")
    tables = (inner.source_of(c.column, {"t": ["k"], "u": ["k"]}).table for c in inner.comparisons)
    assert list(tables) == ["t", "u", "u"]


@pytest.mark.parametrize(
    ("sql", "hints", "wanted"),
    [
        (
            "SELECT * FROM t USE INDEX (a) WHERE k = ?",
            [Hint("table", "FORCE INDEX (b)", "t")],
            "SELECT * FROM t FORCE INDEX (b) WHERE k = ?",
        ),
        (
            "UPDATE t x SET v = 'FROM t' WHERE k IN (...)",
            [Hint("table", "IGNORE INDEX (k)", "x"), Hint("table", "FORCE INDEX (k)", "gone")],
            "UPDATE t x IGNORE INDEX (k) SET v = 'FROM t' WHERE k IN (...)",
        ),
        (
            "SELECT /*+ BKA(t) */ 1 FROM t WHERE EXISTS (SELECT 1 FROM u)",
            [Hint("query", "NO_BNL()", 0), Hint("query", "NO_SEMIJOIN()", 1)],
            "SELECT /*+ NO_BNL() BKA(t) */ 1 FROM t WHERE EXISTS "
            "(SELECT /*+ NO_SEMIJOIN() */ 1 FROM u)",
        ),
        (
            "SELECT a.x FROM a JOIN b ON b.i = a.i OR b.j JOIN c ON c.i = b.i LEFT JOIN d ON d.i",
            [Hint("order", "c, a, b")],
            "SELECT a.x FROM c STRAIGHT_JOIN a STRAIGHT_JOIN b "
            "ON (b.i = a.i OR b.j) AND (c.i = b.i) LEFT JOIN d ON d.i",
        ),
        ("SELECT * FROM a, b", [Hint("order", "b, a")], "SELECT * FROM a, b"),
        (
            "SELECT 1",
            [Hint("front", "SET STATEMENT x = 1 FOR")],
            "SET STATEMENT x = 1 FOR SELECT 1",
        ),
    ],
)
def test_a_hint_changes_nothing_else(sql, hints, wanted):
    assert hinted(sql.encode(), hints).decode() == wanted


def shrunk(sql, *needed):
    while True:
        own = (new for new, _ in smaller(sql) if all(each in new for each in needed))
        if not (new := next(own, None)):
            return sql
        sql = new


@pytest.mark.parametrize(
    ("sql", "needed", "wanted"),
    [
        (
            JOINED,
            [b"a.x BETWEEN -1 AND 5", b"AS a"],
            b"SELECT 1 FROM shop.`Orders` AS a WHERE a.x BETWEEN -1 AND 5",
        ),
        (JOINED, [b"b.y NOT IN", b"'p'", b" b "], b"SELECT 1 FROM b WHERE b.y NOT IN ('p')"),
        (b"SELECT a FROM t UNION ALL SELECT b FROM u; DO 1", [b"FROM u"], b"SELECT b FROM u"),
        (b"SELECT DISTINCT a FROM t WHERE x OR (y AND (z))", [b"z"], b"SELECT a FROM t WHERE z"),
        (
            b"SELECT k FROM (SELECT k, v FROM t) d ORDER BY k",
            [b"d ORDER"],
            b"SELECT k FROM t d ORDER BY k",
        ),
    ],
)
def test_a_statement_loses_all_that_is_not_needed(sql, needed, wanted):
    assert shrunk(sql, *needed) == wanted


def test_a_long_list_takes_few_tries():
    sql = f"SELECT 1 FROM t WHERE k IN {tuple(range(3000))}".encode()
    assert len(list(smaller(sql))) < 10


WORDS = (
    "SELECT FROM WHERE ( ) , t . a ON JOIN AND OR IN = 1 'x' - BETWEEN CASE END UNION ; WITH AS `"
)


@given(st.lists(st.sampled_from(WORDS.split()), max_size=14))
def test_no_text_is_too_odd_to_be_read_and_edited(words):
    sql = " ".join(words).encode()
    assert all(len(new) < len(sql) for new, _ in smaller(sql))
    assert all(c.column.column for c in Statement(sql).comparisons)
    assert hinted(sql, [Hint("table", "FORCE INDEX (k)", "nothing"), Hint("order", "a", 99)]) == sql
