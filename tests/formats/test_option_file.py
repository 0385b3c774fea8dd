import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.option_file import NAME, Entry, Include, parse, write
from pipeline.formats.readings import FormatError
from pipeline.system import process

LINES = [
    ("a = 1", "1"),
    ("\ta=1\r", "1"),
    ("a", None),
    ("a # bare", None),
    ("a =", ""),
    ("a = 40 #of (x / 2)", "40"),
    ("a = 1;2", "1;2"),
    ("a = 'SET NAMES utf8'", "SET NAMES utf8"),
    ('a = "x # y" # z', "x # y"),
    ("a = '%=off'", "%=off"),
    ("a = it's # still the value", "it's # still the value"),
    ("a = 'x\"", "'x\""),
    (r"a = x\sy\\z\q", r"x y\z\q"),
    (r'a = "x\"#y"', 'x"#y'),
]


@pytest.mark.parametrize(("line", "value"), LINES)
def test_a_value_is_read_as_the_servers_own_parser_reads_it(line, value, tmp_path):
    text = f"[mysqld]\n{line}\n"
    assert list(parse(text)) == [Entry(2, "mysqld", "a", value)]
    (tmp_path / "my.cnf").write_text(text)
    real = process.run(["my_print_defaults", f"--defaults-file={tmp_path}/my.cnf", "mysqld"])
    assert real.stdout == ("--a\n" if value is None else f"--a={value}\n")


@pytest.mark.parametrize(
    "line",
    [
        "set-variable = a=1M",
        "set_variable=a = 1M # old",
        "Set-Variable\t= 'a=1M'",
        'loose-set-variable = a="1M"',
        "set-variable a=1M",
        "--set-variable=a=1M",
        "-O a=1M",
        "-Oa=1M",
        "O = a=1M",
    ],
)
def test_the_old_way_to_set_a_variable_is_read_as_that_variable(line):
    assert list(parse(f"[mysqld]\n{line}")) == [Entry(2, "mysqld", "a", "1M")]


def test_no_break_spaces_pasted_from_a_web_page_count_as_spaces():
    assert list(parse("[mysqld]\na\xa0=\xa01")) == [Entry(2, "mysqld", "a", "1")]


def test_groups_duplicates_and_includes_keep_their_order_and_lines():
    text = "; c\n[Client] # c\na=1\n\n!include x y.cnf\n[ mysqld ]\na=2\na=3\n!includedir /d/"
    assert list(parse(text)) == [
        Entry(3, "client", "a", "1"),
        Include(5, "x y.cnf", is_folder=False),
        Entry(7, "mysqld", "a", "2"),
        Entry(8, "mysqld", "a", "3"),
        Include(9, "/d/", is_folder=True),
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a=1", 1, "before any group"),
        ("\n[mysqld", 2, "lacks its ]"),
        ("[mysqld]\nmax connections=1", 2, "not an option's name"),
        ("[mysqld]\n--a=1", 2, "not an option's name"),
        ("[mysqld]\n=1", 2, "not an option's name"),
        ("[mysqld]\n!inclde x", 2, "not a directive"),
        ("[mysqld]\n!include", 2, "not a directive"),
        ("[\0m\0", 1, "not UTF-8"),
    ],
)
def test_a_mistake_names_its_line(text, line, cause):
    with pytest.raises(FormatError, match=cause) as raised:
        list(parse(text))
    assert raised.value.line == line


values = st.text(st.characters(exclude_characters="\0")) | st.text("\\'\"#=; \nsn")


@given(st.lists(st.tuples(st.from_regex(NAME, fullmatch=True), st.none() | values), max_size=5))
def test_what_is_written_reads_back_the_same(options):
    assert [(entry.name, entry.value) for entry in parse(write("g", options))] == options


@given(st.text("[]!#;='\"\\ \nainclude") | st.text())
def test_any_text_is_read_or_rejected_with_the_parsers_own_error(text):
    with contextlib.suppress(FormatError):
        assert {type(each) for each in parse(f"[g]\n{text}")} <= {Entry, Include}
