import json
import os
import re
from pathlib import Path

import pytest

from pipeline.experiment import loader, plan
from pipeline.model.errors import InputError

PATCH = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"


def planned(file=None, full=False, **flags):
    return plan.make(loader.load(flags, file, full))


def names(**flags):
    return [variant.name for variant in planned(**flags).variants]


def written(text):
    Path("study").mkdir(exist_ok=True)
    Path("study/e.toml").write_text(text)
    return "study/e.toml"


def test_variants_are_the_product_and_are_named_by_what_differs():
    assert names(rev=["a", "b"], profile=["m64", "native"], vary=["x=1,2"]) == [
        f"{rev} {profile} x={x}" for rev in "ab" for profile in ("m64", "native") for x in "12"
    ]


def test_installed_servers_are_added_to_the_builds():
    assert names(rev=["a"], server=["packaged"]) == ["a", "packaged"]


def test_a_patch_is_compared_with_the_unpatched_tree():
    Path("fix.patch").write_text(PATCH)
    assert names(rev=["a"], patch=["fix.patch"]) == ["unpatched", "+fix.patch"]


def test_the_same_value_twice_is_an_a_a_test():
    assert names(rev=["a", "a"]) == ["a", "a #2"]
    assert names(vary=["x=1,1"]) == ["packaged", "packaged #2"]


def test_files_of_one_name_are_told_apart_by_their_paths():
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "my.cnf").write_text("[mysqld]\n")
    found = names(template=["a/my.cnf", "b/my.cnf", "aria"])
    assert found == [f"{Path.cwd()}/a/my.cnf", f"{Path.cwd()}/b/my.cnf", "aria"]


def test_a_revision_may_name_its_own_source():
    variants = planned(rev=["mysql@8.0", "main"], source=["mariadb"]).variants
    assert [v.name for v in variants] == ["mysql 8.0", "mariadb main"]


@pytest.mark.parametrize(
    ("second", "flags", "said"),
    [
        ("set.x = 2", {"set": ["x=3"]}, "all in which 'a' and 'b' differ"),
        ("set.x = 2", {"vary": ["x=3,4"]}, "all in which 'a' and 'b' differ"),
        ('template = "aria"', {"template": ["myisam"]}, "name their own"),
    ],
)
def test_a_flag_may_not_falsify_the_names_of_listed_variants(second, flags, said):
    file = written(f'variant = [{{ name = "a" }}, {{ name = "b", {second} }}]')
    assert names(file=file, set=["y=1"]) == ["a", "b"]
    with pytest.raises(InputError, match=said):
        planned(file, **flags)


def test_a_backslash_keeps_a_comma_in_a_varied_value():
    assert loader.load({"vary": [r"s=a=on\,b=off,a=off"]}).vary == {"s": ("a=on,b=off", "a=off")}


def test_every_default_that_was_taken_is_said():
    notes = " ".join([*(made := planned(rev=["a", "b"])).notes, *made.stopping_notes()])
    for default in (
        "upstream MariaDB",
        "amd64-max",
        "No --template: using default.",
        "oltp_read_only",
        "50,000",
        "10 min",
        "1%",
    ):
        assert default in notes


def test_a_file_lists_named_variants_which_share_its_other_keys():
    file = written("""
        rev = 2742
        set.key_buffer_size = "64M"
        [[variant]]
        name = "plain"
        [[variant]]
        name = "tuned"
        patch = "fix.patch"
        set = { key_cache_segments = 7, skip_name_resolve = true }
        [[variant]]
        name = "distro"
        server = "packaged"
    """)
    Path("study/fix.patch").write_text(PATCH)
    plain, tuned, distro = planned(file).variants
    assert (plain.name, plain.rev, plain.patch) == ("plain", "2742", None)
    assert tuned.patch_file == Path("study/fix.patch").absolute()
    assert dict(tuned.settings) == {
        "key_buffer_size": "64M",
        "key_cache_segments": "7",
        "skip_name_resolve": "ON",
    }
    assert (distro.name, distro.server) == ("distro", "packaged")


def test_flags_replace_a_files_keys_and_full_comes_between():
    file = written('rounds = 3\nrows = 10\nthreads = [1]\n[full]\nrows = 99\nthreads = "8,16"')
    experiment = planned(file, full=True, threads=["2"], budget="1m").experiment
    assert (experiment.rows, experiment.threads) == (99, (2,))
    assert (experiment.rounds, experiment.budget) == (None, 60)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("treads = [1]", "e.toml: treads: unknown key.\nDid you mean 'threads'?"),
        (
            '[[variant]]\nname = "a"\nprofil = "m64"',
            "variant.profil: unknown key.\nDid you mean 'profile'",
        ),
        ('[[variant]]\nrev = "a"', "e.toml: variant.name: field required"),
        ("[full]\nrowz = 1", "e.toml: full.rowz: unknown key.\nDid you mean 'rows'"),
        ('time = "soon"', "e.toml: time: 'soon' is not a duration"),
        ("rev = 10.10", "e.toml: rev: write 10.1 in quotes"),
        ('schedule = "turn"', "e.toml: schedule: input should be 'auto', 'turns' or 'whole'"),
        (
            'profile = "amd64max"',
            "e.toml: There is no profile named 'amd64max'.\nDid you mean 'amd64-max'",
        ),
        ('case = "oltp_readonly"', "Did you mean 'oltp_read_only'"),
        ('[[variant]]\nname = "a"\n[[variant]]\nname = "a"', "Two variants are named 'a'"),
    ],
)
def test_a_mistake_in_a_file_names_the_file_the_key_and_the_near_miss(text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        planned(written(text))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"threads": ["1,x"]}, "--threads: 'x' is not a whole number"),
        ({"threads": ["0"]}, "--threads: 0 is out of range"),
        ({"rounds": "1.5"}, "--rounds: '1.5' is not a whole number"),
        ({"time": "0"}, "--time: 0 is too short"),
        ({"margin": "nan"}, "--margin: 'nan' is not a percentage"),
        ({"engine": ["inodb"]}, "--engine: there is no engine 'inodb'; write 'innodb'"),
        ({"suite": ["~no-such-user/x.lua"]}, "does not exist"),
        ({"profile": ["~no-such-user/x.toml"]}, "does not exist"),
        ({"rev": [""]}, "--rev: the value is empty"),
        ({"vary": ["x"]}, "is not of the form KEY=VALUE1,VALUE2"),
        ({"vary": ["x=1,"]}, "--vary: the value is empty"),
        ({"vary": ["x=1", "x=2"]}, "names 'x' twice"),
        ({"server_cpus": "9999"}, "--server-cpus: CPU 9999 cannot be used here"),
        ({"cold_cache": True, "schedule": "turns"}, "needs whole runs"),
        ({"fail_on_regression": True}, "needs something to compare"),
        ({"template": ["inodb"]}, "Did you mean 'innodb'"),
        ({"server": ["/nowhere"]}, "no server at /nowhere"),
    ],
)
def test_a_mistake_in_a_flag_names_the_flag(flags, message):
    with pytest.raises(InputError, match=re.escape(message)):
        planned(**flags)


def test_a_scenarios_size_need_not_be_a_number():
    Path("s.toml").write_text(
        'variables = { tables = 1, table_size = "10k" }\n'
        '[[step]]\nname = "a"\nsql = "SELECT {{tables}}, \'{{table_size}}\'"'
    )
    assert not any("Data:" in note for note in planned(suite=["s.toml"]).notes)


def test_a_flags_setting_replaces_that_of_a_named_variant():
    file = written('[[variant]]\nname = "a"\nset = { sort-buffer-size = "1M", sql_mode = "" }')
    (variant,) = planned(file, set=["sort_buffer_size=2M"]).variants
    assert dict(variant.settings) == {"sort_buffer_size": "2M", "sql_mode": ""}


def test_a_plan_comes_back_from_json_as_it_was():
    Path("fix.patch").write_text(PATCH)
    flags = {"patch": ["fix.patch"], "server": ["packaged"], "set": ["bare"], "vary": ["x=1,2"]}
    made = planned(
        rev=["mysql@8.0"], threads="1,8", client_cpus=min(os.sched_getaffinity(0)), **flags
    )
    assert (len(made.variants), len(made.cells)) == (6, 2)
    assert plan.Plan.from_dict(json.loads(json.dumps(made.to_dict()))) == made == plan.check(made)


@pytest.mark.parametrize(
    ("flags", "message"),
    [({"server": ["/only/there"]}, "no server at"), ({"server_cpus": "9999"}, "CPU 9999")],
)
def test_only_the_measuring_machine_judges_its_servers_and_cpus(flags, message):
    anywhere = plan.expand(loader.load(flags))
    assert len(plan.with_cells(anywhere).cells) == 1
    with pytest.raises(InputError, match=message):
        plan.check(anywhere)
