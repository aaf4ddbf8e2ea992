"""How many cores and how much memory this process may use."""

import math
import os
import re
import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_LOCAL_RANKS: tuple[str, ...] = (
    "LOCAL_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "SLURM_STEP_TASKS_PER_NODE",
)


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except (OSError, ValueError):
        return []


def _groups(controller: str, root: Path, membership: Path) -> Iterator[Path]:
    """This process's control groups and their ancestors, in both versions of the hierarchy."""
    for entry in _words(membership):
        controllers, _, path = entry.partition(":")[2].partition(":")
        if not controllers or controller in controllers.split(","):
            parts = [part for part in path.split("/") if part not in ("", "..")]
            base = root / controller if controllers else root
            yield from (base.joinpath(*parts[:depth]) for depth in range(len(parts) + 1))


def _positive(words: list[str]) -> list[int]:
    return [int(word) for word in words] if all(map(str.isdigit, words)) else []


def ranks_on_host() -> int:
    """How many ranks of this job share the machine, as their launcher says."""
    on_one_host = os.environ.get("MASTER_ADDR") in ("localhost", "127.0.0.1", "::1")
    for name in _LOCAL_RANKS + ("WORLD_SIZE",) * on_one_host:
        # Slurm writes "4(x2),3" for three hosts.
        if count := re.match(r"[1-9]\d{0,5}(?!\d)", os.environ.get(name, ""), re.ASCII):
            return int(count[0])
    return 1


def _affinity(process: int) -> int:
    try:
        return len(os.sched_getaffinity(process))
    except (AttributeError, OSError):
        return os.cpu_count() or 1


@lru_cache(maxsize=4)
def _group_limits(root: Path, membership: Path, second: int) -> tuple[list[int], list[int]]:
    """Of cores, and of memory. Reading them costs as much as planning a pass, so they are kept."""
    cores, memory = [], []
    for group in _groups("cpu", root, membership):
        first_version = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        quota = _positive(_words(group / "cpu.max") or first_version)
        if len(quota) == 2 and all(quota):
            cores.append(math.ceil(quota[0] / quota[1]))
    for group in _groups("memory", root, membership):
        memory += _positive(_words(group / "memory.max") + _words(group / "memory.limit_in_bytes"))
    return cores, memory


def usable_cores(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    """This rank's share. A launcher that binds each rank to cores has shared them already."""
    own, ranks = _affinity(0), ranks_on_host()
    quotas = _group_limits(root, membership, int(time.monotonic()))[0]
    shared = min([max(own, _affinity(os.getppid())), *quotas])
    return max(1, min(own, shared // ranks))


def usable_memory(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    limits = _group_limits(root, membership, int(time.monotonic()))[1]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def pool_width() -> int:
    setting = os.environ.get("PIPELINE_THREADS")
    if not setting:
        return usable_cores()
    if not setting.isdecimal() or not 1 <= int(setting) <= 4096:
        raise ValueError(f"PIPELINE_THREADS must be a number from 1 to 4096, got {setting!r}")
    return int(setting)


def spare_memory() -> int:
    """What could still be allocated without swapping, or meeting a control group's limit."""
    status = _words(Path("/proc/meminfo"))
    found = "MemAvailable:" in status
    free = int(status[status.index("MemAvailable:") + 1]) << 10 if found else usable_memory() // 2
    resident = _positive(_words(Path("/proc/self/statm"))[1:2])
    return max(0, min(free, usable_memory() - sum(resident) * os.sysconf("SC_PAGE_SIZE")))
