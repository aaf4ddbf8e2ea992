"""`batch`, its padded and ragged forms, and `unbatch`."""

from collections.abc import Sequence
from typing import Any

from ..._types.spec import Spec, TensorSpec
from .node import INFINITE, UNKNOWN, Inputs, Node, Unary
from .padding import Padding


class Batch(Unary):
    #: What follows, such as a loader or a file, wants arrays in place of tensors.
    gives_arrays = False

    def __init__(self, source: Node, size: int, drop_remainder: bool) -> None:
        super().__init__(source)
        self.size, self.drop_remainder = size, drop_remainder

    def signature(self) -> str:
        return f"batch({self.size}{', drop_remainder=True' if self.drop_remainder else ''})"

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality
        if rows < 0:
            return rows
        return rows // self.size if self.drop_remainder else -(-rows // self.size)

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return specs[0].with_axis(self.size if self.drop_remainder else None)


class PaddedBatch(Batch):
    def __init__(self, source: Node, size: int, drop_remainder: bool, padding: Padding) -> None:
        super().__init__(source, size, drop_remainder)
        self.padding = padding

    def signature(self) -> str:
        return f"padded_{super().signature()}"

    def contents(self) -> object:
        return self.padding.contents()

    def check(self, inputs: Inputs) -> None:
        if self.padding != (None, None) and (spec := inputs[0].spec):
            self.padding.check(spec)

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return super().spec([self.padding.padded(specs[0])])


class RaggedBatch(Batch):
    def signature(self) -> str:
        return f"ragged_{super().signature()}"

    def runs_python(self, inputs: Inputs) -> bool:
        return inputs[0].spec is None or any(inputs[0].spec.varying_leaves())

    def spec(self, specs: Sequence[Spec]) -> Spec:
        pairs = zip(super().spec(specs).leaves, specs[0].varying_leaves())
        leaves = (TensorSpec(None, object) if varies else leaf for leaf, varies in pairs)
        return Spec(specs[0].structure, tuple(leaves))


class Uncollated:
    """The elements of a batch, as one object, for a `collate` function."""

    def __init__(self, elements: Sequence[Any]) -> None:
        self.elements = list(elements)


class ListBatch(Batch):
    """Gives each batch as an Uncollated."""

    def signature(self) -> str:
        return f"collated_{super().signature()}"

    def runs_python(self, inputs: Inputs) -> bool:
        return True

    def spec(self, specs: Sequence[Spec]) -> Spec:
        return Spec.from_element(object())


class Unbatch(Unary):
    def __init__(self, source: Node, keeps_length: bool = True) -> None:
        super().__init__(source)
        self.keeps_length = keeps_length

    def signature(self) -> str:
        return "unbatch"

    def check(self, inputs: Inputs) -> None:
        spec = inputs[0].spec
        for path, leaf in zip(spec.structure.paths(), spec.leaves) if spec else ():
            if leaf.shape == ():
                raise ValueError(f"cannot unbatch element{path}, which has no first axis")

    def cardinality(self, inputs: Inputs) -> int:
        rows = inputs[0].cardinality if self.keeps_length else UNKNOWN
        if rows == UNKNOWN or (spec := inputs[0].spec) is None:
            return UNKNOWN
        sizes = {leaf.shape[0] for leaf in spec.leaves if leaf.shape} - {None}
        if len(sizes) != 1:
            return UNKNOWN
        size = sizes.pop() or 0
        return INFINITE if rows == INFINITE and size else max(0, rows * size)

    def spec(self, specs: Sequence[Spec]) -> Spec | None:
        return specs[0].without_axis() if specs[0].has_ranks else None
