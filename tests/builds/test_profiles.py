from pathlib import Path

import pytest

from pipeline import builds
from pipeline.model.errors import InputError
from pipeline.system import paths
from tests.builds.built import profile
from tests.projects import write


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        (builds.DEFAULT_PROFILE, "-m64 -O3 -fno-omit-frame-pointer"),
        ("pentium-max", "-m32 -O3 -fno-omit-frame-pointer"),
        ("m32", "-m32 -O0"),
        ("m32-k8", "-m32 -march=k8 -O3 -mno-3dnow"),
        ("m64", "-m64 -O0"),
        ("m64-k8", "-m64 -march=k8 -O3 -mno-3dnow"),
        ("native", "-march=native -O3 -fno-omit-frame-pointer"),
        ("debug", "-m64 -O0 -fno-omit-frame-pointer"),
    ],
)
def test_each_shipped_profile_has_its_flags_and_the_benchmark_engines(name, flags):
    loaded = builds.load_profile(name)
    assert loaded.all_cflags == loaded.all_cxxflags == flags.split()
    assert set(loaded.plugins) == {"innodb", "myisam", "aria", "memory", "partition"}
    assert "BUILD" in (paths.shipped("build_profiles") / f"{name}.toml").read_text()


def test_extending_replaces_values_and_merges_tables():
    loaded = profile(
        'extends = "m64-k8"\noptimize = 2\ncxxflags = "-DA=\'b c\'"\n'
        'plugins.innobase = "no"\ncmake = { A = true, B = 3 }'
    )
    assert loaded.all_cxxflags == ["-m64", "-march=k8", "-O2", "-mno-3dnow", "-DA=b c"]
    assert (loaded.plugins["innodb"], loaded.plugins["aria"]) == ("no", "static")
    assert (loaded.name, loaded.cmake) == ("mine", {"A": "ON", "B": "3"})


def test_files_that_a_training_names_are_found_beside_the_profile():
    loaded = profile('[train]\nsuite = "sql-bench"\noption.dir = "bench"')
    assert loaded.train["option"]["dir"] == str(Path.cwd() / "build_profiles/bench")


def test_a_local_profile_can_extend_the_shipped_one_that_it_hides():
    write(Path.cwd(), {"build_profiles/m64.toml": 'extends = "m64"\noptimize = "s"'})
    assert builds.load_profile("m64").all_cflags == ["-m64", "-Os"]


def test_flags_in_the_environment_or_on_the_configure_line_count_as_the_profiles():
    loaded = profile('configure_line = "./configure CXX=c++ --with-x A=1"\nenv.CFLAGS = "-O2 -g"')
    assert (loaded.cxx, loaded.cflags) == ("c++", ("-O2", "-g"))
    assert (loaded.configure_line, loaded.env) == (("--with-x",), {"A": "1"})


def test_the_name_of_a_build_script_is_a_profile():
    assert builds.load_profile("BUILD/compile-amd64-max").build_script == (
        "BUILD/compile-amd64-max",
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("amd64-mx", "Did you mean 'amd64-max'"),
        ('cflag = "-g"', r"(?s)mine.toml: cflag: unknown key.*'cflags'"),
        ("bits = 16", "bits: .*32 or 64"),
        ('optimize = "-O3"', "optimize"),
        ('cflags = "\'"', "cflags: No closing quotation"),
        ('plugins.aria = "yes"', "plugins.aria"),
        ('extends = "m46"', r"(?s)mine.toml: extends.*m64"),
        ('extends = "mine"', "circle"),
        ('configure_line = "--prefix=/opt"', "leave out --prefix"),
        ('build_script = "../x"', "inside the source tree"),
        ('cc = "gcc"\nenv.CC = "cc"', "both cc and CC"),
        ("bits = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_a_profile_is_named(text, message):
    with pytest.raises(InputError, match=message):
        profile(text)


def test_an_estimate_starts_nothing():
    seconds, size = builds.estimate(profile('cc = "no-such-compiler"'))
    assert seconds > 60
    assert size > 10**9
    assert not paths.cache().exists()


def test_flags_pasted_from_a_web_page_are_split_at_no_break_spaces(tmp_path):
    (tmp_path / "pasted.toml").write_text('flags = "-g\N{NO-BREAK SPACE}-fno-plt"')
    assert builds.load_profile(str(tmp_path / "pasted.toml")).flags == ("-g", "-fno-plt")
