from typing import Any, final

from ..core.iterator import Iterator
from ..core.run import Run
from ..core.stores import Store

@final
class Fetch(Iterator):
    def __init__(
        self, run: Run, label: str, indices: Iterator, store: Store, origin: int
    ) -> None: ...

@final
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
