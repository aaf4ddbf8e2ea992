from typing import final

from ..core.iterator import Iterator
from ..core.orders import Order
from ..core.run import Run

@final
class Indices(Iterator):
    def __init__(
        self, run: Run, label: str, count: int, orders: list[Order], origin: int
    ) -> None: ...
