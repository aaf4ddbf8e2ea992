from typing import Any

from .accounts import Account

class Iterator:
    input: Iterator | None
    label: str
    counts_only: bool
    lines: tuple[Any, ...]
    @property
    def sources(self) -> tuple[Iterator, ...]: ...
    def charge_to(self, account: Account | None) -> None: ...
