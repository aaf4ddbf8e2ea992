"""One module for each workload. Libraries are imported inside the entrant that needs them."""

import importlib
import pkgutil

from bench.workload import Workload


def names() -> list[str]:
    return [module.name for module in pkgutil.iter_modules(__path__)]


def load(name: str) -> Workload:
    workload: Workload = importlib.import_module(f"{__name__}.{name}").workload
    return workload


def without_gpu() -> list[str]:
    return [name for name in names() if not load(name).needs_gpu]


def in_one_process() -> list[str]:
    return [name for name in without_gpu() if not load(name).has_workers]
