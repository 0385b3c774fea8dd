"""A real Slurm of one node, with its own configuration and munge key, run by the host's user."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

import pytest

from tests.command import alive, bench, document, sqldyno
from tests.remote.lab import Lab, free_port, memory
from tests.support import eventually

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def daemon(machine, *argv):
    other = {"user": machine.uid, "group": machine.gid, "extra_groups": []}
    env = {"SLURM_CONF": str(machine.folder / "slurm.conf"), "PATH": os.defpath}
    with (machine.folder / f"{Path(argv[0]).name}.out").open("w") as log:
        process = subprocess.Popen(
            argv, env=env, cwd="/", stdout=log, stderr=log, **(other if os.getuid() == 0 else {})
        )
    try:
        yield
    finally:
        process.terminate()
        process.wait()


@pytest.fixture
def slurm():
    """Gives the login node, and a function that runs one of Slurm's commands."""
    with Lab(memory()) as lab, contextlib.ExitStack() as stack:
        folder = lab.folder / "login"
        login = lab.add("login", SLURM_CONF=folder / "slurm.conf")
        (folder / "munge.key").write_bytes(os.urandom(128))
        (folder / "munge.key").chmod(0o600)
        os.chown(folder / "munge.key", login.uid, login.gid)
        user = subprocess.check_output(["id", "-nu", str(login.uid)], text=True).strip()
        name = socket.gethostname().partition(".")[0]
        (folder / "slurm.conf").write_text(f"""
            ClusterName=test
            SlurmctldHost={name}(127.0.0.1)
            SlurmctldPort={free_port()}
            SlurmdPort={free_port()}
            CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            SlurmUser={user}
            SlurmdUser={user}
            AuthInfo=socket={folder}/munge.socket
            StateSaveLocation={folder}/state
            SlurmdSpoolDir={folder}/spool
            SlurmctldPidFile={folder}/slurmctld.pid
            SlurmdPidFile={folder}/slurmd.pid
            ProctrackType=proctrack/linuxproc
            TaskPlugin=task/none
            MpiDefault=none
            MailProg=/bin/true
            ReturnToService=2
            SchedulerParameters=batch_sched_delay=0
            SlurmdParameters=config_overrides
            NodeName=node1 NodeHostname={name} NodeAddr=127.0.0.1 CPUs=2
            PartitionName=bench Nodes=node1 State=UP
        """)
        files = (
            "key-file=munge.key",
            "socket=munge.socket",
            "pid-file=munge.pid",
            "seed-file=seed",
        )
        places = [f"--{each.replace('=', f'={folder}/')}" for each in files]
        stack.enter_context(daemon(login, "/usr/sbin/munged", "--foreground", *places))
        eventually((folder / "munge.socket").exists)
        stack.enter_context(daemon(login, "/usr/sbin/slurmctld", "-D"))
        stack.enter_context(daemon(login, "/usr/sbin/slurmd", "-D", "-N", "node1"))

        def ask(*argv):
            env = {**os.environ, "SLURM_CONF": str(folder / "slurm.conf")}
            return subprocess.run(argv, env=env, capture_output=True, text=True).stdout

        eventually(lambda: "idle" in ask("sinfo"), 60)
        options = 'slurm = true\nparts = 2\nsbatch = ["--partition=bench"]'
        options += f'\ncache = "{login.home}/node"'
        wrong = options.replace("=bench", "=absent")
        Path("sqldyno.toml").write_text(
            lab.setting("login", extra=options) + lab.setting("wrong", "login", wrong)
        )
        yield login, ask


def test_slurm_queues_places_and_cancels_the_parts_of_a_split_run(slurm):
    login, ask = slurm
    words = ["--threads", "1,2,3", "--host", "login", "--split"]
    run = bench(*words, "--rounds", 3, "--detach")["run"]
    eventually(
        lambda: any('"close"' in j.read_text() for j in login.state.glob("runs/*/*.jsonl")), 300
    )
    first, second = document("jobs")["jobs"][0]["parts"]
    assert (first["state"], second["state"]) == ("running", "waiting")
    assert "is pending" in second["detail"]
    assert ask("scontrol", "show", "jobs").count("OverSubscribe=NO") == 2

    alone = document("cancel", "--run", second["run"])["parts"]
    assert [part["state"] for part in alone] == ["running", "cancelled"]

    started = login.processes()
    assert document("cancel")["state"] == "cancelled"
    assert not ask("squeue", "--noheader") and not any(map(alive, started))

    whole = document("resume")
    assert (whole["run"], whole["status"]) == (run, "complete")
    counted = [(s["threads"], s["round"]) for s in whole["samples"] if not s["marks"]]
    assert counted == [(threads, number) for threads in (1, 2, 3) for number in (1, 2, 3)]
    assert ask("scontrol", "show", "jobs").count("ReqNodeList=node1") == 1
    assert "Slurm refused the job" in sqldyno("doctor", "--host", "wrong", status=1).stderr
    refused = sqldyno("bench", "--threads", "1,2", "--host", "wrong", "--split", status=1)
    assert "Slurm refused the job" in refused.stderr
