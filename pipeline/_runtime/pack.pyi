from collections.abc import Callable
from typing import Any

from .iterator import Iterator
from .recipes import Recipes
from .run import Run

MOST_PACKED_KEYS: int

class Pack(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        recipes: Recipes,
        splits: bool,
        one_at_a_time: bool,
        unify: Callable[[list[Any]], list[Any] | None] | None,
    ) -> None: ...
