from typing import Any

from .counters import StageCounters

class Iterator:
    input: Iterator | None
    label: str
    counts_only: bool
    lines: tuple[Any, ...]
    @property
    def sources(self) -> tuple[Iterator, ...]: ...
    def charge_to(self, counters: StageCounters | None) -> None: ...
