import os
from collections import Counter
from pathlib import Path

import pytest

from pipeline.formats.perf_script import Spot
from pipeline.measure.probes import locks, perf
from pipeline.model.errors import SqldynoError
from pipeline.servers import symbols
from pipeline.system import process
from tests.projects import run, write

SPINNER = """\
__attribute__((noinline)) void spin(void) { for (;;) asm(""); }
__attribute__((noinline)) void outer(void) { spin(); }
int main(void) { outer(); }
"""
# Its two functions wait equally deep in the stack, each for a variable of its own.
WAITER = """\
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
namespace app { static int LOCK_a, LOCK_b; }
static const timespec moment = {0, 2000000};
__attribute__((noinline)) void for_a() { syscall(SYS_futex, &app::LOCK_a, FUTEX_WAIT, 0, &moment); }
__attribute__((noinline)) void for_b() { syscall(SYS_futex, &app::LOCK_b, FUTEX_WAIT, 0, &moment); }
int main() { for (;;) { for_a(); for_b(); } }
"""


def compiled(folder, name, text):
    write(folder, {name: text})
    flags = ["-O0", "-fomit-frame-pointer", "-Wl,--build-id=0xab12cd34"]
    run("gcc", *flags, "-o", folder / "program", folder / name)
    return folder / "program"


def test_a_program_without_frame_pointers_is_unwound_and_nothing_is_left_in_the_home(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    with (
        process.spawn([compiled(tmp_path, "spinner.c", SPINNER)], log=tmp_path / "log") as child,
        perf.profiled(child.pid, 9) as profile,
    ):
        child.wait(0.3)
    dense, unwound = profile.per(2)
    assert dense.stacks.most_common(1)[0][0][-1] == "spin"
    assert unwound.stacks.most_common(1)[0][0][-3:] == ("main", "outer", "spin")
    assert round(dense.sample_us * 2) == 999
    assert unwound.total_us == pytest.approx(dense.total_us)
    assert not list(Path().iterdir())


def test_a_wait_gets_its_variable_and_its_own_stack_and_without_perf_its_variable(tmp_path):
    spots = Counter()
    with process.spawn([compiled(tmp_path, "waiter.cc", WAITER)], log=tmp_path / "log") as child:
        with perf.switches(child.pid, 3, lambda: True) as recorded:
            while spots.total() < 50:
                child.wait(0.003)
                if (call := Path(f"/proc/{child.pid}/syscall").read_text().split())[1:]:
                    spots[Spot(*(int(call[n], 16) for n in (1, -2, -1)))] += 1
        looks, gaps = locks.named(child.pid, spots, recorded)
        bare, (gap,) = locks.named(child.pid, spots, perf.Recording())
    assert gaps == []
    assert {(wait.variable, *wait.calls[-3:-1]) for wait, _ in looks} == {
        ("app::LOCK_a", "main", "for_a"),
        ("app::LOCK_b", "main", "for_b"),
    }
    assert sum(count for _, count in looks) == 50
    assert {(w.variable, w.calls) for w, _ in bare} == {("app::LOCK_a", ()), ("app::LOCK_b", ())}
    assert "perf_event_paranoid=1" in gap


def test_symbols_are_found_by_build_id_or_their_package_is_named(tmp_path, monkeypatch):
    program, split = compiled(tmp_path, "waiter.cc", WAITER), tmp_path / "ab/12cd34.debug"
    listed = [line.split() for line in process.run(["nm", program]).stdout.splitlines()]
    (address,) = (0x7000 + int(words[0], 16) for words in listed if "LOCK_b" in words[-1])
    monkeypatch.setattr(symbols, "BY_BUILD_ID", tmp_path)
    run("objcopy", "--only-keep-debug", program, tmp_path / "debug")
    run("strip", program)
    assert symbols.variables(program, 0x7000, [address]) == {}
    assert "No package owns it" in symbols.lack(program)
    for tool, said, package in (
        ("rpm", "MariaDB-server", "MariaDB-server-debuginfo"),
        ("dpkg-query", f"mysql-server-core-8.0:amd64: {program}", "mysql-server-core-8.0-dbgsym"),
    ):
        write(tmp_path / tool, {tool: f"#!/bin/sh\necho '{said}'\n"})
        monkeypatch.setenv("PATH", f"{tmp_path / tool}:{os.environ['PATH']}")
        assert package in symbols.lack(program)

    split.parent.mkdir()
    (tmp_path / "debug").rename(split)
    assert symbols.lack(program) is None
    assert symbols.variables(program, 0x7000, [address, 1])[address].name == "app::LOCK_b"


def test_a_refusal_names_the_setting_that_lifts_it(tmp_path, monkeypatch):
    said = "Error:\nConsider adjusting /proc/sys/kernel/perf_event_paranoid setting"
    write(tmp_path / "bin", {"perf": f"#!/bin/sh\necho '{said}' >&2\nexit 255\n"})
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with perf.profiled(os.getpid(), 99) as profile:
        pass
    with pytest.raises(SqldynoError, match=r"sysctl kernel\.perf_event_paranoid=1") as refused:
        profile.per(1)
    assert refused.value.cause == perf.obstacle()


def test_a_missing_perf_names_its_package(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with perf.switches(os.getpid(), 3, lambda: True) as recorded:
        assert "linux-perf" in recorded.failure
