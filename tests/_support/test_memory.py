"""Requests are sized against the limits of a container or a job. The control groups here are made up."""

import sys

import psutil
import pytest

from fastcritic._support import memory
from fastcritic._support.errors import InputError, free_memory, require_memory

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")

MB, UNLIMITED = 2**20, 2**43 - 1


def version_1(limit, usage, cache=0, inherited=None):
    stat = f"inactive_file 0\nhierarchical_memory_limit {(inherited or limit) * MB}\ntotal_inactive_file {cache * MB}\n"
    return {"memory.limit_in_bytes": limit * MB, "memory.usage_in_bytes": usage * MB, "memory.stat": stat}


def version_2(limit, usage, cache=0, shared=0):
    stat = f"file {(cache + shared) * MB}\nactive_file {cache * MB // 2}\ninactive_file {cache * MB // 2}\n"
    return {"memory.max": limit * MB if limit else "max", "memory.current": usage * MB, "memory.stat": stat}


@pytest.fixture
def confine(tmp_path, monkeypatch):
    def confine(membership, mounted, groups):
        system = "cgroup2 cgroup2 rw" if membership.startswith("0::") else "cgroup cgroup rw,memory"
        mounts = f"27 1 8:1 / / rw - ext4 /dev/sda1 rw\n40 27 0:36 {mounted} {tmp_path}/groups rw shared:9 - {system}\n"
        (tmp_path / "mountinfo").write_text(mounts)
        (tmp_path / "cgroup").write_text(f"{membership}\n1:cpu,cpuacct:/elsewhere\n")
        for group, files in groups.items():
            (folder := tmp_path / "groups" / group).mkdir(parents=True, exist_ok=True)
            for name, content in files.items():
                (folder / name).write_text(str(content))
        monkeypatch.setattr(memory, "_PROCESS", tmp_path)

    return confine


@pytest.mark.parametrize(
    ("membership", "mounted", "groups", "megabytes"),
    [
        ("0::/", "/", {"": version_2(100, 30)}, 70),
        ("0::/", "/", {"": version_2(100, 95, cache=40, shared=20)}, 45),
        ("0::/", "/", {"": version_2(100, 101)}, 0),
        ("0::/job/step/task", "/", {"job": version_2(100, 60), "job/step": version_2(80, 10)}, 40),
        ("0::/job/step", "/", {"job": version_2(100, 60), "job/step": version_2(None, 10)}, 40),
        ("4:memory:/job/task", "/", {"": version_1(UNLIMITED, 900), "job": version_1(100, 90, cache=50)}, 60),
        ("4:memory:/docker/a1", "/docker/a1", {"": version_1(100, 30)}, 70),
        ("4:memory:/docker/a1/own", "/docker/a1", {"": version_1(100, 30), "own": version_1(50, 30)}, 20),
        ("4:memory:/pod/a1", "/pod/a1", {"": version_1(UNLIMITED, 30, inherited=100)}, 70),
    ],
)
def test_the_tightest_control_group_counts(confine, membership, mounted, groups, megabytes):
    confine(membership, mounted, groups)
    assert free_memory() == megabytes * MB
    with pytest.raises(InputError, match=r"needs about 0\.5 GB"):
        require_memory(512 * MB, "It")


def test_without_a_limit_the_machine_counts(confine, monkeypatch):
    machine = psutil.virtual_memory()._replace(available=123 * MB)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: machine)
    confine("0::/job", "/", {"job": version_2(None, 10)})
    assert free_memory() == 123 * MB


@pytest.mark.parametrize(("name", "counted"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_limit_on_the_process_counts(name, counted):
    process, resource = psutil.Process(), getattr(psutil, name)
    before = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), counted) + 200 * MB, before[1]))
    try:
        free = free_memory()
    finally:
        process.rlimit(resource, before)
    assert free == pytest.approx(200 * MB, rel=0.2)
