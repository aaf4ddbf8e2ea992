from collections.abc import Sequence
from typing import final

from ..core.iterator import Iterator
from ..core.run import Run
from .multi_input import MultiInput

@final
class RoundRobin(MultiInput): ...

@final
class WeightedRoundRobin(MultiInput):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Sequence[Iterator],
        weights: Sequence[float],
        stops_at_empty: bool,
    ) -> None: ...
