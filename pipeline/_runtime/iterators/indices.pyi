from typing import final

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.run import Run

@final
class Indices(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        count: int,
        steps: list[tuple[int, Seed | None, int, int]],
        origin: int,
    ) -> None: ...
