"""Runs one PyTorch program with torch's DataLoader, and with ours. Only the import differs."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bench import photos
from bench.workload import OURS, Workload

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
WORKERS = {"num_workers": photos.CORES, "persistent_workers": True}

#: Given a DataLoader class, the data folder and the workers' settings, it builds the loader.
Program = Callable[..., Any]


def no_files(folder: Path, source: Path | None) -> None:
    pass


def _second_epoch(program: Program, kind: type, folder: Path, settings: dict[str, Any]) -> Any:
    loader = program(kind, folder, **settings)
    for _ in loader:
        pass
    return lambda: loader


def unchanged(
    name: str,
    program: Program,
    prepare: Callable[[Path, Path | None], None],
    *,
    needs: str = "torchvision",
    also_without_workers: bool = False,
) -> Workload:
    workload = Workload(name, prepare, tolerance=0.15, has_workers=True)

    @workload.entrant(OURS, needs)
    def ours(folder: Path) -> Any:
        from pipeline.torch import DataLoader

        return _second_epoch(program, DataLoader, folder, WORKERS)

    def theirs(settings: dict[str, Any]) -> Any:
        def build(folder: Path) -> Any:
            from torch.utils.data import DataLoader

            return _second_epoch(program, DataLoader, folder, settings)

        return build

    workload.entrant("DataLoader", needs)(theirs(WORKERS))
    if also_without_workers:
        workload.entrant("DataLoader, no workers", needs)(theirs({}))
    return workload
