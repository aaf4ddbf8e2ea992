from collections.abc import Callable
from typing import Any, final

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.run import Run
from ..core.structure import Layout
from ..core.transform import Transform

@final
class Interleave(Iterator):
    cycle: int
    may_read_files: bool
    inner: list[Iterator]
    on_open: Callable[[Iterator], None] | None
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        function: Transform,
        seed: Seed,
        lower: Callable[[Any], Iterator],
        instances: list[Iterator],
        new_instance: Callable[[], Iterator] | None,
        *,
        cycle: int,
        block: int,
        eager: bool,
    ) -> None: ...
    def pass_on_whole_batches(self, size: int, layout: Layout) -> None: ...

def first_inner_id(number: int) -> int: ...
