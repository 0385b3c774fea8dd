from pathlib import Path

import pytest

from pipeline.model.errors import InputError
from pipeline.system import noise, paths, scratch, settings


def test_a_sweep_removes_orphans_and_spares_folders_in_use():
    with scratch.scratch("mine") as mine:
        orphan = mine.with_name("orphan")
        orphan.mkdir()
        scratch.sweep()
        assert mine.exists()
        assert not orphan.exists()
    assert not mine.exists()


def test_the_cache_moves_alone_into_a_folder_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setenv("SQLDYNO_CACHE", str(tmp_path / "big"))
    assert (paths.home(), paths.cache()) == (tmp_path / "home", tmp_path / "big" / "sqldyno-cache")


def test_the_working_folders_files_come_before_the_shipped_ones():
    def find():
        return paths.find_named("build_profiles", "m64", ".toml", "profile")

    assert find().parent == paths.shipped("build_profiles")
    Path("build_profiles").mkdir()
    Path("build_profiles/m64.toml").touch()
    assert find().parent == Path.cwd() / "build_profiles"


def test_the_working_folders_settings_are_laid_over_the_users(tmp_path):
    user = tmp_path / "config" / "sqldyno"
    (user / "repo").mkdir(parents=True)
    (user / "sqldyno.toml").write_text(
        'default_source = "a"\nsources.a.url = "repo"\nhosts.h.ssh = "h"'
    )
    Path("sqldyno.toml").write_bytes(b'\xef\xbb\xbfdefault_source = "b"\r\nsources.b.url = "x:y"')
    found = settings.load()
    assert found.default_source == "b"
    assert {name: s.url for name, s in found.sources.items()} == {"a": f"{user}/repo", "b": "x:y"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[sources.a]\nurll = "x"',
            r"sqldyno.toml: sources.a.urll: unknown key.\nDid you mean 'url'",
        ),
        ("default_source = 3", "default_source: input should be a valid string, not 3"),
        ("default_source = ", "not valid TOML"),
    ],
)
def test_a_mistake_in_the_settings_names_file_and_key(text, message):
    Path("sqldyno.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        settings.load()


def test_noisy_settings_get_advice_and_quiet_or_absent_ones_do_not(tmp_path, monkeypatch):
    for name, text in {
        "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor": "performance",
        "sys/devices/system/cpu/cpu1/cpufreq/scaling_governor": "powersave",
        "sys/devices/system/cpu/intel_pstate/no_turbo": "1",
        "sys/kernel/mm/transparent_hugepage/enabled": "[always] madvise never",
    }.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setenv("SQLDYNO_SYSFS", str(tmp_path / "sys"))
    in_sysfs = (r for r in noise.survey() if r.name not in ("swap", "virtual machine"))
    assert [(r.name, r.value, bool(r.advice)) for r in in_sysfs] == [
        ("CPU governor", "performance, powersave", True),
        ("turbo", "off", False),
        ("transparent huge pages", "always", True),
    ]
