import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline import builds
from pipeline.builds import BuildError
from pipeline.system import paths
from tests.builds.built import answer_of, build, log_of, profile
from tests.projects import GitRepository, answer, cmake_project, write
from tests.sources.fetched import fetch
from tests.support import Said, eventually

BUILD_IN_A_PROCESS = [
    sys.executable,
    "-c",
    f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
    "from tests.builds.built import build; print(build({}).cached)",
]


def test_a_revision_rebuilds_only_what_changed_in_either_direction(tmp_path):
    repo = GitRepository(tmp_path / "repo", cmake_project())
    repo.commit(answer(2))
    repo.commit(answer("oops"))
    same_as_second = repo.commit(answer(2))

    def at(rev):
        return builds.build(fetch(repo.path, rev), profile("m64"), jobs=None, progress=Said())

    second = at("2")
    with pytest.raises(BuildError, match=r"answer.c:1:\d+: error: .oops. undeclared") as failure:
        at("3")
    assert "oops" in Path(failure.value.remedy.rpartition(" ")[2]).read_text()
    first = at("1")
    assert re.findall(r"Building C object \S+/(\S+)", log_of(first)) == ["answer.c.o"]
    assert "$ cmake" not in log_of(first)
    assert (answer_of(first), answer_of(second)) == (1, 2)
    fourth = at("4")
    assert (fourth.cached, fourth.key) == (True, second.key)
    assert builds.latest() is None
    builds.remember(fourth)
    assert builds.latest().record["revision"] == same_as_second
    assert builds.load(second.key).server == second.server


def test_the_cache_knows_the_profile_and_the_compiler_and_notices_damage():
    compiler = '#!/bin/sh\n[ "$1" = --version ] && echo {} || exec gcc "$@"\n'
    text = f'cc = "{write(Path.cwd(), {"cc": compiler.format(1)})}/cc"\n'
    made = build({**cmake_project(), **answer("N")}, text + 'flags = "-DN=1"')
    assert build({}, text + 'flags = ["-DN=1"]\ndescription = "the same"').cached
    assert answer_of(build({}, text + 'flags = "-DN=2"')) == 2
    made.server.write_bytes(b"")
    assert builds.load(made.key) is None
    assert answer_of(build({}, text + 'flags = "-DN=1"')) == 1
    write(Path.cwd(), {"cc": compiler.format(2)})
    assert build({}, text + 'flags = "-DN=1"').key != made.key


def test_a_release_that_is_kept_beside_the_builds_is_no_damaged_build():
    folder = write(paths.cache() / "builds/conda/mysql-5.7", {"bin/mysqld": ""})
    assert builds.at(folder / "bin/mysqld") is None


def test_what_ninja_and_cmakes_cache_would_miss_still_reaches_the_server():
    rules = (
        'set(A {} CACHE STRING "")\nfile(READ b.txt B)\ninclude_directories(first second)\n'
        "add_compile_definitions(A=${{A}} B=${{B}})"
    )
    code = {"sql/answer.c": "#include <c.h>\nint answer(void) { return A + B + C; }"}
    files = {"b.txt": "10", "second/c.h": "#define C 1", "first/other.h": "", **code}
    assert answer_of(build({**cmake_project(rules.format(100)), **files})) == 111
    assert answer_of(build({"b.txt": "20"})) == 121
    assert answer_of(build({**cmake_project(rules.format(200)), **code})) == 221
    assert answer_of(build({"first/c.h": "#define C 2"})) == 222


def test_a_killed_build_is_never_used_and_two_at_once_make_one(tmp_path):
    hold, held = tmp_path / "hold", tmp_path / "held"
    pause = f"touch {held}; while [ -e {hold} ]; do echo torn > mysqld; sleep 0.05; done"
    rules = "add_custom_command(TARGET mysqld POST_BUILD COMMAND sh ${CMAKE_SOURCE_DIR}/pause)"
    build({**cmake_project(rules), "pause": pause})
    write(Path.cwd() / "server", answer(2))
    held.unlink()
    hold.touch()
    with subprocess.Popen(BUILD_IN_A_PROCESS) as killed:
        eventually(held.exists)
        killed.kill()
    hold.unlink()
    rivals = [subprocess.Popen(BUILD_IN_A_PROCESS, stdout=subprocess.PIPE) for _ in range(2)]
    assert sorted(rival.communicate()[0].strip() for rival in rivals) == [b"False", b"True"]
    assert answer_of(build({})) == 2


def test_an_interrupted_build_goes_on_from_where_it_stopped(tmp_path):
    hold, held = write(tmp_path, {"hold": ""}) / "hold", tmp_path / "held"
    pause = f"touch {held}; while [ -e {hold} ]; do sleep 0.05; done"
    rules = "add_custom_command(TARGET mysqld PRE_LINK COMMAND sh ${CMAKE_SOURCE_DIR}/pause)"
    write(Path.cwd() / "server", {**cmake_project(rules), "pause": pause})
    with subprocess.Popen(BUILD_IN_A_PROCESS) as killed:
        eventually(held.exists)
        killed.kill()
    hold.unlink()
    made = build({})
    assert answer_of(made) == 1
    assert not re.search(r"\$ cmake|Building C object", log_of(made))
