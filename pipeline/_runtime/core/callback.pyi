from collections.abc import Callable

from typing_extensions import disjoint_base

@disjoint_base
class Callback:
    function: Callable[[bytes, int], bytes]
    address: int
    def __init__(self, function: Callable[[bytes, int], bytes]) -> None: ...
