from collections.abc import Iterable, Sequence
from typing import final

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run
from .multi_input import MultiInput

@final
class Zip(MultiInput):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Iterable[Iterator],
        plans: LayoutPlans,
        lead: int,
        lockstep: bool,
    ) -> None: ...

@final
class Concatenate(MultiInput): ...

@final
class Choose(MultiInput):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Iterable[Iterator],
        weights: Sequence[float] | None,
        seed: Seed,
        stops_at_empty: bool,
    ) -> None: ...
