from collections.abc import Iterable, Sequence

from .draws import Seed
from .iterator import Iterator
from .recipes import Recipes
from .run import Run

class Zip(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        inputs: Iterable[Iterator],
        recipes: Recipes,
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
