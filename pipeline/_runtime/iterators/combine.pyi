from collections.abc import Iterable, Sequence

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.layout_plans import LayoutPlans
from ..core.run import Run

class Zip(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Iterable[Iterator],
        plans: LayoutPlans,
        lead: int,
        lockstep: bool,
    ) -> None: ...

class Concatenate(Iterator):
    def __init__(self, run: Run, label: str, inputs: Iterable[Iterator]) -> None: ...

class Choose(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Iterable[Iterator],
        weights: Sequence[float] | None,
        seed: Seed,
        stops_at_empty: bool,
    ) -> None: ...
