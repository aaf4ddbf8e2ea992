from typing import Any

from .iterator import Iterator
from .run import Run

class Relay(Iterator):
    feed: Any
    def __init__(self, run: Run, label: str, feed: Any) -> None: ...
