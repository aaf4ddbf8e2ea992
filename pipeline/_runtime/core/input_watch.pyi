from typing import Any, final

from .run import Run

@final
class InputWatch:
    has_seen_change: bool
    def __init__(self, run: Run, values: Any) -> None: ...
