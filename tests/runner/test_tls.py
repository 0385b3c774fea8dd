import shlex
import subprocess
from pathlib import Path

import pytest

from pipeline import api
from pipeline.analysis import analyse
from pipeline.model.errors import InputError
from pipeline.results import folder as runs
from pipeline.runner import manifest
from tests import sql_bench_tree
from tests.command import SMALL_LOG, bench, document, lua, sqldyno
from tests.releases import server_flags
from tests.runs import edited, noisy_run, with_facts

NEW = {"protocol": "TLSv1.3", "cipher": "TLS_AES_256_GCM_SHA384"}
OLD = {"protocol": "TLSv1.2", "cipher": "ECDHE-RSA-AES128-GCM-SHA256"}


def entries(*own):
    return [{"name": f"v{number}", **keys} for number, keys in enumerate(own)]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [(None, None)]),
        ({"tls": True}, [(True, True)]),
        ({"vary": {"tls": ["OFF", "1"]}}, [(False, True), (True, True)]),
        ({"tls": True, "variant": entries({"tls": False}, {})}, [(False, True), (True, True)]),
        ({"variant": entries({"tcp": False}, {"tls": True})}, [(False, False), (True, True)]),
    ],
)
def test_a_variant_without_tls_is_compared_over_tcp_unless_it_asks_for_a_socket(settings, expected):
    variants = api.plan(**settings).variants
    assert [(each.tls, each.tcp) for each in variants] == expected
    assert not any(each.settings for each in variants)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"vary": {"tls": ["on", "of"]}}, "'of' is neither on nor off"),
        ({"tls": True, "variant": entries({"tcp": False})}, "needs TCP"),
    ],
)
def test_what_cannot_work_is_refused_when_it_is_planned(settings, cause):
    with pytest.raises(InputError, match=cause):
        api.plan(**settings)


@pytest.mark.parametrize(
    ("base", "new", "option", "code"),
    [
        ({}, NEW, "", None),
        (NEW, NEW, "", None),
        (NEW, OLD, "--tls-version=TLSv1.2", None),
        (NEW, OLD, "", "tls-differs"),
        (NEW, NEW, "--ssl-cipher=AES128-SHA", "setting-overridden"),
        ({}, {}, "--tls-version=TLSv1.2", "setting-overridden"),
    ],
)
def test_protocols_and_ciphers_differ_only_where_that_was_asked_for(base, new, option, code):
    own = {"tls": bool(new), "options": (option,)}
    run = with_facts(noisy_run(), base={"tls": bool(base)}, new=own)
    for name, tls in {"base": base, "new": new}.items():
        run = edited(run, lambda sample, name=name: sample.variant == name, tls=tls)
    assert [caveat.code for caveat in analyse(run).warnings] == [code] * bool(code)


def test_a_scripts_own_connections_have_tls_only_where_asked_also_in_a_repeat(shared_cache):
    Path("beside.txt").write_text("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
    script = lua("""
        sql = sql or io.open("beside.txt"):read()
        local _, cipher = con:query_row(sql)
        if not told then told = true; print("own cipher [" .. (cipher or "") .. "]") end""")
    chosen = ["--set", "tls_version=TLSv1.2", "--set", f"ssl_cipher={OLD['cipher']}"]
    run = bench("--vary", "tls=off,on", "--suite", script, *chosen, "--rounds", 1)
    for sample in run["samples"]:
        assert sample["tls"] == {"tls=off": {}, "tls=on": OLD}[sample["variant"]]
        assert "--mysql-host=127.0.0.1" in sample["commands"]["client"]
    stored = [file for file in Path("../home/runs").rglob("*") if file.is_file()]
    logs = "".join(file.read_text() for file in stored if file.name == "client.log")
    assert logs.count("own cipher []") == logs.count(f"own cipher [{OLD['cipher']}]") > 0
    assert not any(b"PRIVATE KEY" in file.read_bytes() for file in stored)
    assert not list(Path().glob("*.pem"))
    (kept,) = (file for file in stored if file.name == "experiment.json")
    resumed = manifest.plan_of(run["run"], runs.read(runs.find(run["run"])).manifest)
    for plan in (api.plan(kept), resumed):
        found = [(each.tls, each.tcp, each.vary) for each in plan.variants]
        assert found == [(False, True, {}), (True, True, {})]


@pytest.mark.slow
def test_a_server_left_up_with_tls_refuses_a_client_without():
    up = document("start", "--server", "packaged", "--tls")
    try:
        client = [*shlex.split(up["connect"]), "-Ne", "SHOW STATUS LIKE 'Ssl_version'"]
        assert subprocess.check_output(client, text=True).split()[1] == "TLSv1.3"
        plain = subprocess.run([*client, "--skip-ssl"], capture_output=True, text=True)
        assert "Access denied" in plain.stderr
    finally:
        sqldyno("stop")


@pytest.mark.slow
def test_a_server_that_cannot_offer_tls_gives_its_reason(shared_cache):
    (sample,) = bench("--tls", "--set", "ssl_cipher=none", "--rounds", 1, status=1)["samples"]
    assert "Failed to set ciphers" in sample["reason"]


@pytest.mark.slow
def test_every_kind_of_client_uses_tls(shared_cache):
    Path("log.sql").write_text("SELECT 1;\nSELECT 2;\n")
    suites = ["sysbench", "shapes", "tpcc", "sql-bench", "select-key", "log.sql"]
    words = [word for suite in suites for word in ("--suite", suite)]
    words += ["--case", "oltp_read_only,protocol-connect,tpcc,insert", *SMALL_LOG]
    words += ["--option", f"dir={sql_bench_tree.make()}", "--option", "warehouses=1"]
    once = ["--rounds", 1, "--time", 0.3, "--warmup", 0, "--schedule", "whole", "--threads", 2]
    run = document("bench", "--tls", "--server", "packaged", *words, *once)
    whole = [sample for sample in run["samples"] if not sample["within"]]
    assert len({sample["suite"] for sample in whole}) == len(suites)
    assert all(sample["tls"]["protocol"] == "TLSv1.3" for sample in whole)


@pytest.mark.slow
def test_mysql_runs_with_tls_and_without_unless_it_has_only_old_protocols(shared_cache):
    once = ["--rows", 2000, "--time", 0.2, "--warmup", 0, "--schedule", "whole", "--rounds", 1]
    packaged, (_, oldest, *newer) = ["--server", "packaged"], server_flags()[2:]
    said = sqldyno("bench", "--server", oldest, "--tls", *once, status=2).stderr
    assert "offers only TLSv1,TLSv1.1" in said
    run = document("bench", *packaged, *newer, "--vary", "tls=off,on", *once)
    assert run["status"] == "complete"
    assert all(bool(each["tls"]) == each["variant"].endswith("on") for each in run["samples"])
