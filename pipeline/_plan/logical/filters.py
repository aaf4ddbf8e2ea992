"""`take_while`, `unique`, `ignore_errors`, and counting tokens."""

from collections.abc import Sequence

from ..._runtime.iterators import count, filters
from ..._types.spec import Spec
from .node import Inputs, IteratorCall, Keyed, Node, Unary


class TakeWhile(Keyed):
    """Its input gives `(whether to go on, element)`."""

    def signature(self) -> str:
        return "take_while"

    def is_endless(self, inputs: Inputs) -> bool:
        return False


class Unique(Unary):
    def signature(self) -> str:
        return "unique"

    def check(self, inputs: Inputs) -> None:
        if (spec := inputs[0].spec) is None:
            return
        is_one_scalar = spec.structure.width == 1 and not spec.leaves[0].shape
        if not is_one_scalar or spec.leaves[0].dtype.kind not in "biuO":
            raise TypeError(f"unique takes single integers or strings, got {spec.nested()}")

    def iterator(self) -> IteratorCall:
        return filters.Unique, ()


class CountTokens(Unary):
    def signature(self) -> str:
        return "count tokens"

    def spec(self, specs: Sequence[Spec]) -> None:
        return None

    def iterator(self) -> IteratorCall:
        return count.CountTokens, ()


class IgnoreErrors(Unary):
    def __init__(self, source: Node, logs_each: bool) -> None:
        super().__init__(source)
        self.logs_each = logs_each

    def signature(self) -> str:
        return "ignore_errors"
