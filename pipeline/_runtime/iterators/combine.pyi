from collections.abc import Iterable, Sequence
from typing import final

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run

class _MultiInput(Iterator):
    def __init__(self, run: Run, label: str, inputs: Iterable[Iterator]) -> None: ...

@final
class Zip(_MultiInput):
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
class Concatenate(_MultiInput): ...

@final
class Choose(_MultiInput):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Iterable[Iterator],
        weights: Sequence[float] | None,
        seed: Seed,
        stops_at_empty: bool,
    ) -> None: ...
