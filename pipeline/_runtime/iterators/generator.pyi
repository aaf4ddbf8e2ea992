from collections.abc import Callable, Iterable
from typing import Any, final

from ..core.draws import Seed
from ..core.iterator import Iterator
from ..core.run import Run

@final
class Generator(Iterator):
    def __init__(
        self,
        run: Run,
        label: str,
        start: Callable[[], Iterable[Any]],
        conform: Callable[[Any], Any] | None,
        seed: Seed,
    ) -> None: ...
