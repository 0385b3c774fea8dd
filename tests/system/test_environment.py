import os

from pipeline.remote import slurm
from pipeline.system import process


def test_a_tool_is_not_given_the_variables_that_change_its_output(monkeypatch):
    dropped = ("NINJA_STATUS", "GIT_ICASE_PATHSPECS", "MYSQL_GROUP_SUFFIX", "XZ_OPT", "DBI_TRACE")
    for name in (*dropped, "GIT_SSH_COMMAND", "LANGUAGE"):
        monkeypatch.setenv(name, "de")
    seen = set(process.run(["env"]).stdout.splitlines())
    assert {"GIT_SSH_COMMAND=de", "LANGUAGE=C"} <= seen
    assert seen.isdisjoint(f"{name}=de" for name in dropped)


def test_slurm_is_given_its_configuration_and_no_default_options(monkeypatch, tmp_path):
    for name in ("sbatch", "squeue", "scancel"):
        said = "echo 7" * (name == "sbatch")
        (tmp_path / name).write_text(f"#!/bin/sh\nenv >> {tmp_path}/seen\n{said}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    options = ("SQUEUE_STATES", "SBATCH_WAIT", "SCANCEL_STATE", "SLURM_CLUSTERS")
    for name in (*options, "SLURM_TIME_FORMAT", "SLURM_CONF"):
        monkeypatch.setenv(name, "users-own")
    slurm.cancel([slurm.submit(tmp_path, ["true"], [], "")])
    seen = [line for line in (tmp_path / "seen").read_text().splitlines() if "users-own" in line]
    assert seen == ["SLURM_CONF=users-own"] * 3
