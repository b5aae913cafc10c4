"""How much more memory this process may take: the least that the machine, its control groups and its limits leave."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

_PROCESS = Path("/proc/self")


class _CgroupFiles(NamedTuple):
    """The names that one version of Linux's control groups gives to its memory accounts."""

    limit: str
    usage: str
    page_cache: tuple[str, str]  # entries of memory.stat


_VERSIONS = {
    "cgroup": _CgroupFiles(
        "memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")
    ),
    "cgroup2": _CgroupFiles("memory.max", "memory.current", ("active_file", "inactive_file")),
}


def free_memory() -> int:
    """The bytes that this process may still allocate."""
    import psutil

    left = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        for resource, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(resource)[0]) != psutil.RLIM_INFINITY:
                left.append(limit - taken)
        for folder, names in _cgroups():
            with contextlib.suppress(OSError, ValueError):  # a group with no limit lacks the files, or says "max"
                left.append(_left_in(folder, names))
    return max(0, min(left))


def _cgroups() -> Iterator[tuple[Path, _CgroupFiles]]:
    """The folders of this process's control group and its visible parents: Slurm limits the job, not the task."""
    try:
        groups, mounts = (os.fsdecode((_PROCESS / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    own = {}
    for _, controllers, path in (line.split(":", 2) for line in groups.splitlines()):
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for fields in (line.split(" ") for line in mounts.rstrip("\n").split("\n")):
        if (version := fields[-3]) in own:
            root, mount_point = fields[3:5]  # a container mounts only its own group
            inside = own[version].relative_to(root) if own[version].is_relative_to(root) else PurePosixPath()
            for group in (inside, *inside.parents):
                yield Path(mount_point, group), _VERSIONS[version]


def _left_in(folder: Path, names: _CgroupFiles) -> int:
    limit, usage = (int((folder / name).read_text()) for name in (names.limit, names.usage))
    stat = {name: int(size) for name, size in map(str.split, (folder / "memory.stat").read_text().splitlines())}
    limit = min(limit, stat.get("hierarchical_memory_limit", limit))  # version 1 includes hidden parents' limits
    return limit - usage + sum(stat.get(name, 0) for name in names.page_cache)  # Linux frees the page cache on demand
