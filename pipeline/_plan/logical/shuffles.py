"""`shuffle`, `global_shuffle` and `Dataset.random`."""

from collections.abc import Sequence

from ..._types.spec import ONE_INT64, Spec
from .node import INFINITE, Inputs, Node, Transparent
from .randomness import Randomness


class Shuffle(Transparent):
    """Where the input's position is only a count, so is its own: a restore fills it again."""

    randomness: Randomness
    draws_order = True

    def __init__(self, source: Node, size: int | None, randomness: Randomness) -> None:
        """A `size` of None holds the whole input."""
        super().__init__(source)
        self.size, self.randomness = size, randomness

    def signature(self) -> str:
        return f"shuffle({self.size or 'all'})"

    def is_indexable(self, inputs: Inputs) -> bool:
        return False


class GlobalShuffle(Transparent):
    randomness: Randomness
    draws_order = True

    def __init__(self, source: Node, randomness: Randomness) -> None:
        super().__init__(source)
        self.randomness = randomness

    def signature(self) -> str:
        return "global_shuffle"


class RandomNumbers(Node):
    randomness: Randomness
    saves_only_a_count = True

    def __init__(self, randomness: Randomness) -> None:
        self.randomness = randomness

    def signature(self) -> str:
        return "random"

    def cardinality(self, inputs: Inputs) -> int:
        return INFINITE

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return ONE_INT64
