"""`take_while`, `unique` and `ignore_errors`."""

from ..._runtime.iterators import filters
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


class IgnoreErrors(Unary):
    def __init__(self, source: Node, logs_each: bool) -> None:
        super().__init__(source)
        self.logs_each = logs_each

    def signature(self) -> str:
        return "ignore_errors"
