import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats import perl_settings, sysbench_setup
from pipeline.formats.old_runner import parse
from pipeline.formats.readings import FormatError

FILE = """# Don't use --prefix here.
$ENV{'CFLAGS'} = "-O2 -Wall";
$config = {
  # The configure line.
  configure_line => '--with-ssl --with-big-tables',
};
# One test.
$sql_bench_test->{'base'} = {
  mysqld_start_options => '--sql-mode=""',
  mysqld_init_command => "SET GLOBAL init_connect = 'DO 1; DO 2'; FLUSH TABLES;",
  sql_bench_options => '--comment="a # b"',
};
1;
"""


def content(found):
    tests = {n: (t.server_options, t.init_sql, t.options) for n, t in found.tests.items()}
    return found.env, found.configure_line, tests


def test_a_file_reads_the_same_when_a_report_has_run_it_together_and_broken_its_words():
    assert content(parse(FILE)) == (
        {"CFLAGS": "-O2 -Wall"},
        ["--with-ssl", "--with-big-tables"],
        {
            "base": (
                ["--sql-mode="],
                ["SET GLOBAL init_connect = 'DO 1; DO 2'", "FLUSH TABLES"],
                ["--comment=a # b"],
            )
        },
    )
    broken = " ".join(FILE.split()).replace("-Wall", "-Wa ll").replace("big-", "big -")
    pasted = parse(f"I've run it. $ more conf/mine.cnf {broken} It's (much) faster :)")
    assert (content(pasted), pasted.name) == (content(parse(FILE)), "mine")
    assert "read '-Wa ll' as one word" in str(pasted.notes)


def test_strings_and_the_files_own_variables_are_worked_out_and_the_rest_is_named():
    found = parse(r"""
        $ENV{CFLAGS} = q(-O2) . ' -include x.h';
        $ENV{CFLAGS} .= " -g";
        $ENV{"CXXFLAGS"} = "$ENV{CFLAGS} -Wall";
        #$ENV{CC} = "icc";
        $ENV{CC} = `which gcc`;
        if ($fast) { $ENV{CXX} = "icpc"; }
        $ENV{PATH} = "/opt:$ENV{PATH}";
        $config->{make} = 'gmake';
    """)
    assert found.env == {"CFLAGS": "-O2 -include x.h -g", "CXXFLAGS": "-O2 -include x.h -g -Wall"}
    assert [line for line, _ in found.left_out] == [6, 7, 8, 9]


@pytest.mark.parametrize(
    ("old", "new", "line", "cause"),
    [
        ('-Wall";', '-Wall"', 2, "does not end"),
        ("tables',", "tables,", 5, "quote is never closed"),
        ("};\n1;", "\n1;", 8, "{ is never closed"),
        ("$config = {", "$config = ", 6, "closes nothing"),
        ('mode=""\',', 'mode=""\'', 9, "not one name and its value"),
        ("# b\"'", "b'", 11, "cannot be split"),
        ("\n1;", "\n" + "(" * 21, 13, "nested more than 20"),
        ("\n1;", "\n$a = 'ab';" + '$a = "$a$a";' * 30, 13, "longer than"),
    ],
)
def test_a_mistake_gives_its_line_and_cause(old, new, line, cause):
    with pytest.raises(FormatError, match=cause) as caught:
        parse(FILE.replace(old, new))
    assert caught.value.line == line


@given(st.text())
def test_any_quoted_text_reads_back(value):
    quoted = value.replace("\\", "\\\\").replace("'", "\\'")
    assert perl_settings.parse(f"$ENV{{X}} = '{quoted}';").values["ENV", "X"].value == value


@given(st.data())
def test_a_damaged_file_is_read_or_refused_with_one_of_its_lines(data):
    text = FILE + "sysbench --max-time=5 \\\n--test=oltp.lua\n"
    for _ in range(3):
        start = data.draw(st.integers(0, len(text)))
        junk = data.draw(st.text("$'\"{}(),;=>.#\\\n q", max_size=4))
        text = text[:start] + junk + text[start + data.draw(st.integers(0, 20)) :]
    sysbench_setup.parse(text)
    try:
        parse(text)
    except FormatError as error:
        assert 1 <= error.line <= text.count("\n") + 1
