"""How many cores and how much memory this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")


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


def usable_cores(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    for group in _groups("cpu", root, membership):
        first_version = _words(group / "cpu.cfs_quota_us") + _words(group / "cpu.cfs_period_us")
        quota = _positive(_words(group / "cpu.max") or first_version)
        if len(quota) == 2 and all(quota):
            limits.append(math.ceil(quota[0] / quota[1]))
    return min(limits)


def usable_memory(root: Path = _CGROUPS, membership: Path = _MEMBERSHIP) -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups("memory", root, membership):
        limits += _positive(_words(group / "memory.max") + _words(group / "memory.limit_in_bytes"))
    return min(limits)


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
