"""This process's rank, and how many cores and how much memory it may use."""

import math
import os
import re
import resource
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIP = Path("/proc/self/cgroup")
_LOCAL_RANKS: tuple[str, ...] = (
    "LOCAL_WORLD_SIZE",
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "SLURM_STEP_TASKS_PER_NODE",
)
#: Slurm writes "4(x2),3" for three hosts.
_LEADING_COUNT = re.compile(r"[1-9]\d{0,5}(?!\d)", re.ASCII)
OPENMP_BINDINGS = ("OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY")
_OPENMP_LIBRARY = re.compile(r"/lib(gomp|omp|iomp5)[-.][^/]*$")
_RANK_NAMES = (b"OMPI_COMM_WORLD_RANK=", b"PMI_RANK=", b"PMIX_RANK=")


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
        if count := _LEADING_COUNT.match(os.environ.get(name, "")):
            return int(count[0])
    return 1


def rank_and_size() -> tuple[int, int]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    found = _positive([os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "1")])
    return (found[0], found[1]) if found else (0, 1)


def dataloader_worker() -> Any:
    """Returns torch's `get_worker_info()`, which is None outside a DataLoader worker."""
    ask = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return ask and ask()


@lru_cache(maxsize=1)
def _places_of_openmp(module_count: int) -> frozenset[int]:
    """Returns the cores in OpenMP's places. `module_count` expires the cache after an import."""
    import ctypes

    cores: set[int] = set()
    for path in set(filter(_OPENMP_LIBRARY.search, _words(Path("/proc/self/maps")))):
        try:
            library = ctypes.CDLL(path, os.RTLD_NOLOAD)
            for place in range(library.omp_get_num_places()):
                numbers = (ctypes.c_int * library.omp_get_place_num_procs(place))()
                library.omp_get_place_proc_ids(place, numbers)
                cores.update(numbers)
        except (OSError, AttributeError):
            continue
    return frozenset(cores)


def cores_of_openmp() -> frozenset[int]:
    """Returns OpenMP's bound cores. It pins the main thread to one, which ours would inherit."""
    if not any(os.environ.get(name) for name in OPENMP_BINDINGS):
        return frozenset()
    return _places_of_openmp(len(sys.modules))


def _affinity(process: int) -> int:
    try:
        return len(os.sched_getaffinity(process))
    except (AttributeError, OSError):
        return os.cpu_count() or 1


def _launcher() -> int:
    """Returns the pid of the job's launcher, skipping ancestors that MPI started for this rank."""
    process = os.getppid()
    with suppress(OSError, ValueError, IndexError):
        while any(name in Path(f"/proc/{process}/environ").read_bytes() for name in _RANK_NAMES):
            process = int(Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[1])
    return process


def _cores_of_slurm_step(ranks: int) -> int:
    """Returns the Slurm step's cores on this machine, or 0 if the ranks are not Slurm tasks."""
    tasks = re.match(r"\d+", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""), re.ASCII)
    if not tasks or int(tasks[0]) != ranks or ranks == 1:
        return 0
    each, whole = (
        _positive([os.environ.get(f"SLURM_CPUS_{n}", "")]) for n in ("PER_TASK", "ON_NODE")
    )
    return each[0] * ranks if each else sum(whole)


@lru_cache(maxsize=4)
def _group_limits(root: Path, membership: Path, second: int) -> tuple[list[int], list[int]]:
    """Returns the cgroups' core and memory limits. They are slow to read, so they are cached."""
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
    """Returns this rank's share of the cores, allowing for a launcher that has bound it."""
    own, ranks = max(_affinity(0), len(cores_of_openmp())), ranks_on_host()
    quotas = _group_limits(root, membership, int(time.monotonic()))[0]
    of_the_job = max(_affinity(_launcher()), _cores_of_slurm_step(ranks)) if ranks > 1 else own
    shared = min([max(own, of_the_job), *quotas])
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
    """This rank's share of what could still be allocated, without swapping or meeting a limit."""
    status = _words(Path("/proc/meminfo"))
    found = "MemAvailable:" in status
    free = int(status[status.index("MemAvailable:") + 1]) << 10 if found else usable_memory() // 2
    pages = _positive(_words(Path("/proc/self/statm"))) or [0] * 7
    mapped, resident, data = (pages[at] * os.sysconf("SC_PAGE_SIZE") for at in (0, 1, 5))
    rooms = [min(free, usable_memory() - resident) // ranks_on_host()]
    for kind, used in ((resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            # Half, since threads' stacks and malloc's arenas count against these too.
            rooms.append((limit - used) // 2)
    return max(0, min(rooms))
