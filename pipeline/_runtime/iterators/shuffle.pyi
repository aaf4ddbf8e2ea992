from typing import final

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.run import Run

class _Shuffle(Iterator):
    def __init__(self, run: Run, label: str, input: Iterator, size: int, seed: Seed) -> None: ...

@final
class Shuffle(_Shuffle):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        size: int,
        seed: Seed,
        *,
        length: int,
        may_read_files: bool,
    ) -> None: ...

@final
class IndexShuffle(_Shuffle): ...

@final
class RandomNumbers(Iterator):
    def __init__(self, run: Run, label: str, seed: Seed) -> None: ...
