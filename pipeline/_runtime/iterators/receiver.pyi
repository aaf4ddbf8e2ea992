from typing import Any, final

from ..core.iterator import Iterator
from ..core.run import Run

@final
class Receiver(Iterator):
    dispatcher: Any
    def __init__(self, run: Run, label: str, dispatcher: Any) -> None: ...
