from typing import Any

from .counters import StageCounters
from .run import Run

class Iterator:
    input: Iterator | None
    label: str
    counts_only: bool
    infos: tuple[Any, ...]
    def __init__(self, run: Run, label: str, input: Iterator | None = None) -> None: ...
    @property
    def sources(self) -> tuple[Iterator, ...]: ...
    def set_counters(self, counters: StageCounters | None) -> None: ...
