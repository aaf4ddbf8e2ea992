from typing import Any

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.stores import Store

class Fetch(Iterator):
    def __init__(
        self, run: Run, label: str, indices: Iterator, store: Store, origin: int
    ) -> None: ...

class Cache(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        writer: Any,
        length: int,
        repeatable: bool,
        origin: int,
    ) -> None: ...
