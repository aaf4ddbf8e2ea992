from collections.abc import Callable, Iterable
from typing import Any

from .draws import Seed
from .program import Program
from .run import Run
from .structure import Layout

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

class Fallbacks:
    counts: tuple[int, int]

class Failed:
    error: BaseException
    def __init__(self, error: BaseException) -> None: ...

class Transform:
    filters: bool
    def __init__(
        self,
        run: Run,
        steps: Iterable[Step],
        *,
        program: Program | None = None,
        compiler: Callable[[Layout, list[int]], Program | None] | None = None,
        fallbacks: Fallbacks | None = None,
    ) -> None: ...
    def replace(self, program: Program | None) -> None: ...

def as_verdict(result: object) -> bool: ...
