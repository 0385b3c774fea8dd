import pytest

from pipeline.builds import diagnosis

LOG = """\
-- Looking for error.h - not found
[1/9] Building C object mysys/my_error.c.o
a.c:1:1: warning: unused variable 'error'
FAILED: sql/b.cc.o
g++ -Werror=vla -c b.cc
sql/b.cc:3:10: fatal error: openssl/ssl.h: No such file or directory
    3 | #include <openssl/ssl.h>
compilation terminated.
sql/c.cc:9:1: error: a later one
"""


def test_the_first_real_error_is_shown_with_its_excerpt_and_package():
    error = diagnosis.first_error(LOG)
    assert error.splitlines() == LOG.splitlines()[5:7]
    assert diagnosis.remedy(error, i386=False).endswith(" libssl-dev")
    assert diagnosis.remedy(error, i386=True).endswith(" libssl-dev:i386")


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("/usr/bin/ld: cannot find -lpcre2-8", "libpcre2-dev"),
        ("mold: fatal: library not found: crypt", "libcrypt-dev"),
        ("g++: fatal error: Killed signal terminated program cc1plus", "--jobs"),
        ("Illegal instruction (core dumped)", "-march"),
    ],
)
def test_a_known_cause_has_its_remedy(line, advice):
    error = diagnosis.first_error(f"FAILED: x\nthe command\n{line}\nninja: build stopped")
    assert advice in diagnosis.remedy(error, i386=False)


def test_a_word_that_ends_like_a_library_blames_no_package():
    assert diagnosis.remedy("Could NOT find Boost, required during the build", i386=False) == ""


def test_a_mistake_in_the_code_blames_no_package():
    assert not diagnosis.remedy("zlib/a.c:1:2: error: missing terminating quote", i386=False)
