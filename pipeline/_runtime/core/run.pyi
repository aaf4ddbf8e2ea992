from collections.abc import Callable
from typing import Any, Protocol, Self, final

class _Budget(Protocol):
    def _asdict(self) -> dict[str, Any]: ...

LINES_OF: str

@final
class Run:
    reports: list[Callable[[], str | None]]
    is_cancelled: bool
    repetitions: int
    error_state: dict[str, Any]
    decode_warning: tuple[str, str | None] | None
    def __new__(cls, budget: _Budget, fixed_rows: int) -> Self: ...
    def add_source(self, name: str, describe: Callable[[int], str] | None = None) -> int: ...
    def allow_pinned(self) -> None: ...
    def reserve_budget(self, share: float) -> int: ...
    def charge(self, size: int) -> None: ...
