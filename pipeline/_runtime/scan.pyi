from typing import Any

from .iterator import Iterator
from .recipes import Recipes
from .run import Run
from .transform import Transform

class Scan(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        input: Iterator,
        transform: Transform,
        initial: Any,
        join: Recipes,
        part: Recipes,
        one_at_a_time: bool,
    ) -> None: ...
