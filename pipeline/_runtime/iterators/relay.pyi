from typing import Any, final

from ..core.iterator import Iterator
from ..core.run import Run

@final
class Relay(Iterator):
    feed: Any
    def __init__(self, run: Run, label: str, feed: Any) -> None: ...
