from pathlib import Path

import pytest

from pipeline.experiment import loader, plan
from pipeline.runner.preview import describe, preview
from pipeline.servers import capacity
from pipeline.system import disk, memory
from tests.command import sqldyno


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(memory, "limit", lambda: 4 << 30)
    monkeypatch.setattr(disk, "free_bytes", lambda folder: 10 << 30)


def planned(name=None, **flags):
    return preview(plan.make(loader.load(flags, name, bool(name))))


@pytest.mark.usefixtures("small_machine")
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ({"vary": ["innodb_buffer_pool_size=1G,100G"]}, "memory"),
        ({"set": ["loose-key-buffer-size=2G", "hot.key_buffer_size=2G"]}, "memory"),
        ({"template": ["big.cnf"]}, "big.cnf:2.*disk"),
        ({"set": ["innodb_data_file_path=a:6G;b:6G:autoextend"]}, "disk"),
    ],
)
def test_sizes_that_the_machine_cannot_hold_are_refused(flags, said):
    Path("big.cnf").write_text("[mariadb]\ninnodb_log_file_size = 100G\n")
    with pytest.raises(capacity.TooLarge, match=said):
        planned(**flags)


@pytest.mark.usefixtures("small_machine")
def test_a_limit_or_an_overridden_size_is_not_refused():
    Path("big.cnf").write_text("[mysqld]\ninnodb_buffer_pool_size = 100G\ntmp_table_size = 100G\n")
    assert planned(template=["big.cnf"], set=["innodb_buffer_pool_size=1G"])["warnings"] == []


@pytest.mark.usefixtures("small_machine")
def test_a_shipped_study_is_previewed_with_a_warning_unless_the_size_is_the_users():
    assert "innodb_buffer_pool_size=8G needs" in describe(planned("buffer-pool"))
    with pytest.raises(capacity.TooLarge):
        planned("buffer-pool", set=["innodb_buffer_pool_size=100G"])


@pytest.mark.parametrize("server", [[], ["--source", "file:///absent.git", "--rev", "a"]])
def test_bench_refuses_before_it_fetches_or_starts_anything(server):
    done = sqldyno("bench", *server, "--set", "innodb_buffer_pool_size=900T", status=2)
    assert "of memory" in done.stderr


@pytest.mark.parametrize(
    ("line", "file"),
    [("0::/a/b", "a/memory.max"), ("4:memory:/a/b", "memory/a/memory.limit_in_bytes")],
)
def test_the_limit_of_a_control_group_above_counts(tmp_path, line, file):
    texts = {"proc/self/cgroup": line, f"sys/fs/cgroup/{file}": "1000\n"}
    for name, text in (texts | {"sys/fs/cgroup/a/b/memory.max": "max\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.limit(tmp_path) == 1000
