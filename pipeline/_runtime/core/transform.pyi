from collections.abc import Callable, Iterable
from typing import Any, final

from .draws import Seed
from .input_watch import InputWatch
from .program import Program
from .run import Run
from .structure import Layout

@final
class Step:
    def __init__(
        self,
        function: Callable[..., Any],
        label: str,
        seed: Seed,
        unpacks: bool = True,
        filters: bool = False,
        call_remotely: Callable[..., list[Any]] | None = None,
        inspect: Callable[..., None] | None = None,
    ) -> None: ...
    def forward(self, layout: Layout, notify: Callable[[int, list[Any]], None]) -> None: ...

@final
class Fallbacks:
    counts: tuple[int, int]

@final
class Failed:
    error: BaseException
    def __init__(self, error: BaseException) -> None: ...

@final
class Transform:
    filters: bool
    input_watch: InputWatch | None
    def __init__(
        self,
        run: Run,
        steps: Iterable[Step],
        *,
        program: Program | None = None,
        compiler: Callable[[Transform, Layout, list[int]], Program | None] | None = None,
        fallbacks: Fallbacks | None = None,
        is_partial: bool = False,
    ) -> None: ...
    def translate_draws(self, index: int, key: int, replay: Callable[..., Any]) -> None: ...
    def replace(self, program: Program | None) -> None: ...

def as_predicate_result(result: object) -> bool: ...
def run_for_row(program: Program, leaves: list[Any]) -> Any: ...
