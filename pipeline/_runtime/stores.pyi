from collections.abc import Iterable
from typing import Any

from .structure import Layout

class Store:
    count: int
    is_finished: bool

class MemoryStore(Store):
    def __init__(self, limit: int, prefix: MemoryStore | None = None) -> None: ...

class FileStore(Store):
    def __init__(
        self, offsets: Any, layouts: Iterable[Layout], *, memory: Any = None, descriptor: int = -1
    ) -> None: ...
    def contents(self) -> tuple[bytes, list[Layout]]: ...
