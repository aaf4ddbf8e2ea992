from collections.abc import Iterable
from typing import Any, final

from .structure import Layout

@final
class Descriptor:
    def __init__(self, number: int) -> None: ...
    def fileno(self) -> int: ...

class Store:
    count: int
    is_finished: bool

@final
class MemoryStore(Store):
    def __init__(self, limit: int, prefix: MemoryStore | None = None) -> None: ...

@final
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
