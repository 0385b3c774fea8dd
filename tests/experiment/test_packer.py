"""A packed experiment means the same once its originals are gone and the folder has moved."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from pipeline.experiment import cells, loader, packer, plan
from pipeline.servers.dialect import Dialect
from pipeline.servers.templates import Line, read_template
from tests.projects import write

PATCH = "--- a/f\n+++ b/f\n@@ -1 +1 @@\n-a\n+b\n"
DIALECTS = (Dialect("mariadb", (10, 11, 0)), Dialect("mysql", (8, 0, 33)))


@pytest.fixture
def mine(tmp_path, monkeypatch):
    (tmp_path / "mine/work").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "mine/work")
    return tmp_path / "mine"


def meaning(made):
    def options(template, dialect):
        lines = read_template(template, dialect)
        return [(x.group, x.name, x.value) for x in lines if isinstance(x, Line)]

    def built(variant):
        if not variant.source:
            return variant.binary
        patch = variant.patch and variant.patch_file.read_text()
        return variant.load_source(), variant.rev, patch, variant.load_profile()

    return [
        (v.name, built(v), v.set, v.vary, [options(v.template_file, d) for d in DIALECTS])
        for v in made.variants
    ], [workload.case for workload in made.workloads]


def moved(experiment, mine, monkeypatch, others=None):
    """The plan elsewhere, after it went to a host, and from there into a bundle."""

    def packed(made, name):
        found = packer.pack(made, folder := mine.parent / name)
        packer.write(replace(found.experiment, names=[v.name for v in made.variants]), folder)
        folder = folder.rename(mine.parent / f"moved {name}")
        shutil.rmtree(mine)
        monkeypatch.chdir(write(mine, {"work/.keep": "", **(others or {})}) / "work")
        return found, folder

    before = meaning(plan.make(experiment))
    sent, host = packed(plan.expand(experiment), "first")
    monkeypatch.chdir(host)
    there = plan.check(sent)
    assert meaning(there) == before
    _, bundle = packed(there, "second")
    shutil.rmtree(host)
    return plan.make(loader.load({}, str(bundle / packer.FILE)))


def test_templates_bring_their_includes_and_ignore_the_other_machines(mine, monkeypatch):
    template = f"""\
{{% extends "innodb" %}}
{{% block options %}}
!include ../up.cnf
!include {mine}/absolute.cnf
!include {mine}/absent.cnf
!includedir conf.d
!include by-{{{{ flavour }}}}.opt
{{% include "shared" %}}
{{% include "{mine}/part.j2" %}}
{{% include "for-" ~ flavour %}}
{{% if version == "8.0.33" %}}
!include rare.cnf
{{% endif %}}
{{% endblock %}}
"""
    included = "up absolute linked etc/rare etc/conf.d/1 etc/conf.d/2 etc/for-mysql etc/for-mariadb"
    files = {f"{name}.cnf": f"[mysqld]\nfrom = {name}\n" for name in included.split()}
    files |= {f"etc/by-{name}.opt": f"[mysqld]\nby = {name}\n" for name in ("mysql", "mariadb")}
    files |= {
        "etc/my.cnf.j2": template,
        "part.j2": "part = {{ cores }}",
        "work/server_templates/shared.cnf": "!include ../../linked.cnf",
        "work/server_templates/default.cnf.j2": (
            '{% extends "default" %}{% block base %}\nown_default = 1\n{% endblock %}'
        ),
    }
    write(mine, files)
    (mine / "etc/conf.d/3.cnf").symlink_to(mine / "linked.cnf")
    flags = {"server": ["packaged"], "template": ["../etc/my.cnf.j2", "myisam"], "set": ["bare"]}
    before = meaning(plan.make(experiment := loader.load(flags)))
    assert ("mysqld", "from", "etc/rare") in before[0][0][4][1]
    theirs = "[mysqld]\ntheirs = 1\n"
    others = dict.fromkeys(("absent.cnf", "work/server_templates/default.cnf.j2"), theirs)
    assert meaning(moved(experiment, mine, monkeypatch, others)) == before


def test_profiles_patches_and_named_variants_travel(mine, monkeypatch):
    study = """
        patch = "../fix.patch"
        vary.x = [1, 2]
        variant = [
            {name = "default", rev = "a"},
            {name = "child", rev = "b", profile = "child.toml", template = "aria-less.cnf"},
            {name = "script", rev = "b", profile = "BUILD/compile-amd64-max"},
            {name = "installed", server = "packaged", set.y = 2},
        ]
    """
    files = {
        "fix.patch": PATCH,
        "study/e.toml": study,
        "study/aria-less.cnf": "[mysqld]\nz = 1\n",
        "study/child.toml": 'extends = "parent"\nenv.CFLAGS = "-DA=\'b c\'"\ncmake.X = true',
        "work/build_profiles/parent.toml": 'extends = "m32-k8"\nplugins.archive = "dynamic"',
        "work/build_profiles/amd64-max.toml": 'extends = "amd64-max"\noptimize = 2',
    }
    write(mine, files)
    before = meaning(plan.make(experiment := loader.load({}, "../study/e.toml")))
    assert meaning(moved(experiment, mine, monkeypatch)) == before


def test_a_script_finds_its_modules_and_data(mine, monkeypatch):
    # It reads them as it loads, so a plan is made only if they are all there.
    script = f"""
        sysbench.cmdline.options = {{keys = {{"File", ""}}}}
        package.path = "../common/?.lua;" .. package.path
        require("beside"); require("lib.deep"); require("far")
        for _, name in ipairs({{"../up.txt", '{mine}/data/absolute.txt'}}) do
            assert(io.open(name):read() == "data")
        end
        function event() end
    """
    files = dict.fromkeys(("up.txt", "data/absolute.txt", "data/deep.txt", "data/keys"), "data")
    files |= {
        "lua/own.lua": script,
        "lua/beside.lua": "",
        "lua/lib/deep.lua": f'assert(io.open("{mine}/data/deep.txt"))',
        "lua/private.txt": "",
        "common/far.lua": "",
    }
    write(mine, files)
    flags = {"suite": ["../lua/own.lua", "sysbench"], "option": [f"keys={mine}/data/keys"]}
    after = moved(loader.load(flags), mine, monkeypatch)
    assert [workload.case for workload in after.workloads] == ["oltp_read_only", "own"]
    folder = Path(after.experiment.suite[0]).parent
    assert (folder / after.experiment.option["keys"]).read_text() == "data"
    assert not (folder / "private.txt").exists()


def test_files_of_one_name_keep_the_names_that_tell_them_apart(mine, monkeypatch):
    write(mine, {f"{side}/my.cnf": f"[mysqld]\nside = {side}\n" for side in "ab"})
    flags = {"server": ["packaged"], "template": ["../a/my.cnf", "../b/my.cnf"]}
    before = meaning(plan.make(experiment := loader.load(flags)))
    after = moved(experiment, mine, monkeypatch)
    assert meaning(after) == before
    other = plan.make(loader.load({"template": ["aria", "myisam"]}, after.experiment.file))
    assert [variant.name for variant in other.variants] == ["aria", "myisam"]


def test_scenarios_and_smack_files_read_the_same_data(mine, monkeypatch):
    scenario = f"""
        variables = {{size = "small", extra = "../up.dat"}}
        parameters.a = {{file = "{mine}/data/absolute.dat"}}
        parameters.b = {{file = "../data/{{{{size}}}}.dat"}}
        parameters.c = {{file = "{{{{extra}}}}"}}
        parameters.d = {{file = "../up.dat"}}
        step = [{{name = "look", sql = "SELECT {{{{a}}}}, {{{{b}}}}, {{{{c}}}}, {{{{d}}}}"}}]
    """
    smack = f"""
        dictionary "word" {{ type "rand"; source_type "file"; source "{mine}/data/words.dat"; }}
        query "one" {{ query "select '$word'"; type "one"; has_result_set "y"; parsed "y"; }}
        client "c" {{ user "test"; pass ""; query_barrel "1 one"; }}
        main {{ c.init(); c.set_num_rounds(5); c.create_threads(1); c.connect();
                c.unload_query_barrel(); c.collect_threads(); c.disconnect(); }}
    """
    data = ("up", *(f"data/{name}" for name in ("absolute", "small", "large", "extra", "words")))
    write(mine, {f"{name}.dat": f"{name}\n" for name in data})
    write(mine, {"w/own.toml": scenario, "w/old.smack": smack})
    flags = {
        "server": ["packaged"],
        "suite": ["../w/own.toml", "../w/old.smack", "select-key"],
        "vary": ["size=small,large"],
        "option": [f"extra={mine}/data/extra.dat"],
    }

    def work(made):
        each = (cells.workloads_of(made.experiment, v.variables) for v in made.variants)
        return [[(w.case, w.facts["work"]) for w in workloads] for workloads in each]

    before = work(plan.make(experiment := loader.load(flags)))
    assert before[0] != before[1]
    assert work(moved(experiment, mine, monkeypatch, {"data/words.dat": "theirs\n"})) == before
