"""The shipped experiments: what they plan, and how flags replace their servers."""

from pathlib import Path

import pytest

from pipeline.experiment import loader, plan
from pipeline.experiment.variants import expand
from pipeline.runner.preview import preview
from pipeline.system import paths

# Variants, and the cells of the small and of the full size.
SHAPES = {
    "allocators": (3, 2, 6),
    "buffer-pool": (2, 2, 6),
    "compiler-flags": (4, 18, 18),
    "datetime": (2, 3, 3),
    "key-cache": (4, 24, 56),
    "smack-versions": (2, 2, 2),
    "string-patch": (2, 8, 8),
}
SHIPPED = sorted(file.stem for file in paths.shipped("experiments").glob("*.toml"))


def variants(name, full=False, **flags):
    return expand(loader.load(flags, name, full), [])


def trees(name, full=False, **flags):
    found = variants(name, full, **flags)
    return [(v.source, v.rev, v.patch and v.patch_file.name, v.profile) for v in found]


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize("name", SHIPPED)
def test_each_is_planned_with_nothing_fetched(name, full):
    found = preview(plan.make(loader.load({}, name, full)))
    count, *cells = SHAPES[name]
    assert (len(found["variants"]), len(found["cells"])) == (count, cells[full])
    assert not any((paths.cache() / kind).exists() for kind in ("sources", "builds"))


def test_the_full_key_cache_study_has_the_originals_parameters():
    full = loader.load({}, "key-cache", full=True)
    assert (full.rows, full.rounds, full.time) == (20_000_000, 3, 300)
    assert (full.threads, full.set["key_buffer_size"]) == ((1, 4, 8, 16, 32, 64, 128), "512M")


def test_the_patches_only_add_lines_as_the_servers_own_are_under_another_licence():
    patches = list(paths.shipped("experiments").glob("patches/*"))
    assert len(patches) == 3
    for patch in patches:
        signs = [line[0] for line in patch.read_text().rpartition("@@\n")[2].splitlines()]
        assert set(signs) == {"+", " "}
        assert signs.count(" ") <= 2


@pytest.mark.parametrize(("name", "settings"), [("key-cache", 2), ("datetime", 1)])
def test_two_revisions_take_the_place_of_the_shipped_patch(name, settings):
    found = trees(name, source=["mysql"], rev=["a", "b"])
    assert found == [("mysql", rev, None, "amd64-max") for rev in "ab" for _ in range(settings)]


def test_one_revision_or_profile_holds_for_both_named_variants():
    both = (None, "eager-fraction.patch")
    assert trees("datetime", full=True) == [("distro", None, p, "pentium-max") for p in both]
    found = trees("datetime", source=["mysql"], rev=["a"], profile=["m64"])
    assert found == [("mysql", "a", patch, "m64") for patch in both]


@pytest.mark.parametrize("name", ["string-patch", "datetime"])
def test_a_patch_takes_the_place_of_the_shipped_one(name):
    Path("own.patch").write_text("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n")
    found = trees(name, source=["mysql"], rev=["a"], patch=["own.patch"])
    assert found == [("mysql", "a", patch, "amd64-max") for patch in (None, "own.patch")]


def test_the_four_profiles_stay_with_another_revision():
    found = trees("compiler-flags", source=["mysql"], rev=["a"])
    assert found == [("mysql", "a", None, p) for p in ("m32", "m32-k8", "m64", "m64-k8")]


@pytest.mark.parametrize("given", [["conda:mysql=5.6"], ["conda:mysql=5.6", "conda:mysql=5.5"]])
@pytest.mark.parametrize("name", SHIPPED)
def test_installed_servers_take_the_place_of_all_that_a_file_names(name, given):
    assert list(dict.fromkeys(v.server for v in variants(name, server=given))) == given


def test_revisions_take_the_place_of_installed_servers():
    found = trees("smack-versions", source=["mysql"], rev=["a", "b"])
    assert found == [("mysql", rev, None, "amd64-max") for rev in "ab"]


@pytest.mark.parametrize("key", ["key_cache_segments", "key-cache-segments"])
def test_a_varied_option_can_be_varied_otherwise_or_fixed(key):
    varied = variants("key-cache", vary=[f"{key}=2,4"])
    assert [variant.vary for variant in varied] == [{key: "2"}, {key: "4"}] * 2
    fixed = variants("key-cache", set=[f"{key}=8"])
    assert [(v.name, v.vary, dict(v.settings)[key]) for v in fixed] == [
        ("before", {}, "8"),
        ("after", {}, "8"),
    ]


def test_flags_replace_the_work():
    flags = {"case": ["oltp_complex_rw"], "threads": ["3"], "rows": "77"}
    planned = plan.make(loader.load(flags, "key-cache", full=True))
    assert [(w.case, w.facts["table_size"]) for w in planned.workloads] == [
        ("oltp_read_write", "77")
    ]
    assert planned.experiment.threads == (3,)


def planned(name, full, **flags):
    return preview(plan.make(loader.load(flags, name, full)))


@pytest.mark.parametrize("name", ["smack-versions", "compiler-flags"])
def test_the_planned_time_of_counted_work_follows_its_size(name):
    small, full = (planned(name, full, rounds="3")["measure_seconds"] for full in (False, True))
    assert full > 5 * small


def test_whole_runs_are_planned_with_one_working_copy_and_turns_with_one_each():
    whole, turns = (
        planned("key-cache", True, schedule=s)["disk_bytes"] for s in ("whole", "turns")
    )
    assert 2 * whole < turns < 3 * whole
