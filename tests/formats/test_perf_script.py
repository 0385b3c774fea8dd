import pytest
from hypothesis import given
from hypothesis import strategies as st

from pipeline.formats.perf_script import Spot, function_name, parse

SCRIPT = """\
    200000
\tffffffff81ffa560 sock_def_readable ([kernel.kallsyms])
\t          10a2c4 __send (/usr/lib/libc.so.6)
\t    55affac30647 [unknown] ([unknown])
\t          83d61f not_a_caller (/tmp/a/mysqld)

    200000
\tffffffff823f21ec [unknown] ([unknown])
\tffffffff822baaf9 [unknown] ([unknown])
\t          829ab1 [unknown] (/tmp/my (old) copy/mysqld (deleted))
\t          837cd7 run.part.0 (/tmp/my (old) copy/mysqld)
\t          837cd9 run(THD*) (/tmp/my (old) copy/mysqld)
\tffffffffffffffff [unknown] ([unknown])
 ABI:2    SI:0x80    DI:0x14    SP:0x7f60    IP:0x7faf FLAGS:0x293

    200000

"""


def test_stacks_survive_hidden_kernels_missing_symbols_and_broken_frames():
    assert parse(SCRIPT.splitlines()) == [
        (200000, ("__send", "sock_def_readable [kernel]"), None),
        (200000, ("run", "[mysqld]", "[kernel]"), Spot(0x14, 0x7F60, 0x7FAF)),
        (200000, ("[unknown]",), None),
    ]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("dispatch_command(THD*, COM_DATA const*, enum_server_command)", "dispatch_command"),
        ("Item::val(std::vector<int, std::allocator<int> > const&) const", "Item::val"),
        ("unsigned long rec_get<true, 4ul>(unsigned char const*)", "rec_get"),
        ("btr_search(int) [clone .isra.0] [clone .cold]", "btr_search"),
        ("page_cur.constprop.0.isra.0", "page_cur"),
        ("pthread_mutex_lock@@GLIBC_2.2.5", "pthread_mutex_lock"),
        ("(anonymous namespace)::Sorter::name[abi:cxx11]()", "Sorter::name"),
        ("non-virtual thunk to Field::store(double)", "Field::store"),
        ("Less<int>::operator()(int, int) const", "Less::operator()"),
        ("Key::operator<(Key const&)", "Key::operator<"),
        ("operator new[](unsigned long)", "operator new[]"),
        ("check_operator(int)", "check_operator"),
    ],
)
def test_a_function_has_one_name_in_every_build(symbol, name):
    assert function_name(symbol) == name


@given(st.lists(st.text("\t 019af([/)]<>&@²operator") | st.sampled_from(SCRIPT.splitlines())))
def test_any_output_gives_stacks_of_named_frames(lines):
    assert all(sample.calls and all(sample.calls) for sample in parse(lines))
