from collections.abc import Iterable
from typing import Any

from .structure import Layout

class Descriptor:
    def __init__(self, number: int) -> None: ...
    def fileno(self) -> int: ...

class Store:
    count: int
    is_finished: bool

class MemoryStore(Store):
    def __init__(self, limit: int, prefix: MemoryStore | None = None) -> None: ...

class FileStore(Store):
    def __init__(
        self,
        offsets: Any,
        layouts: Iterable[Layout],
        file: Any = None,
        version: tuple[int, int] | None = None,
        *,
        memory: Any = None,
    ) -> None: ...
    def contents(self) -> tuple[bytes, list[Layout]]: ...
