from collections.abc import Callable
from typing import final

@final
class Callback:
    function: Callable[[bytes, int], bytes]
    address: int
    def __init__(self, function: Callable[[bytes, int], bytes]) -> None: ...
