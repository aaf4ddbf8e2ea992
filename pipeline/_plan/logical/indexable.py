"""`from_indexable`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..._runtime.core import leaves
from ..fingerprint import digest_value
from .node import Inputs
from .peeked import KeptResults
from .random_access import RandomAccessSource
from .randomness import Randomness

if TYPE_CHECKING:
    from ..._workers.processes.pool import ProcessPool


def item_of(items: Any, index: Any) -> Any:
    item = items[int(index)]
    if type(item) is not list:
        return item
    # A mapped function's list of arrays would be a tuple. Here it is one array, if it can be.
    array = leaves.as_array(item)
    return item if array is None else array


class Indexable(RandomAccessSource):
    """Any object with `__len__` and `__getitem__`."""

    randomness: Randomness
    #: Its length when `split` divided it.
    was_split_at: int | None = None

    def __init__(
        self, items: Any, parallelism: int | None, processes: "ProcessPool | None"
    ) -> None:
        super().__init__()
        self.items, self.parallelism, self.processes = items, parallelism, processes
        self.randomness, self.kept = Randomness(), KeptResults()

    @property
    def count(self) -> int:  # type: ignore[override]
        """It may grow or shrink between epochs."""
        return len(self.items)

    def signature(self) -> str:
        return f"from_indexable({self.count})"

    def describe(self) -> str:
        return f"from_indexable({type(self.items).__name__})"

    def runs_python(self, inputs: Inputs) -> bool:
        return True

    def functions(self) -> list[Callable[..., Any]]:
        return [type(self.items)]

    def user_objects(self) -> list[Any]:
        return [self.items]

    def contents(self) -> object:
        return digest_value(self.items)
